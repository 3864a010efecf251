"""Downloads that break off, hosts with a dead address, and disks with no room."""

import errno
import gzip
import os
import socket
import zipfile

import pytest

from pbpbench.data import load_dataset
from pbpbench.data.catalogue import download
from pbpbench.errors import DataError
from tests.data.test_sources import files_in, zipped

ROWS = 20_000
TABLE = b"a,b,y\n" + b"".join(b"%d,%d,%d\n" % (n, n % 7, n * n) for n in range(ROWS))


class File:
    """A route that sends at most `limit` bytes of each reply, and notes where each began."""

    def __init__(self, limit, ranges=True):
        self.limit, self.ranges, self.starts = limit, ranges, []

    def __call__(self, handler):
        asked = handler.headers.get("Range") if self.ranges else None
        start = int(asked.removeprefix("bytes=").removesuffix("-")) if asked else 0
        self.starts.append(start)
        if start >= len(TABLE):
            return handler.send_error(416)
        handler.send_response(206 if asked else 200)
        handler.send_header("Content-Length", str(len(TABLE) - start))
        if self.ranges:
            handler.send_header("Accept-Ranges", "bytes")
        if asked:
            handler.send_header("Content-Range", f"bytes {start}-{len(TABLE) - 1}/{len(TABLE)}")
        handler.end_headers()
        return handler.wfile.write(TABLE[start : start + self.limit(start)])


@pytest.fixture
def fetch(server, toy, cache):
    toy(TABLE, {"url": f"{server.url}/toy"}, rows=ROWS)

    def load():
        assert load_dataset("toy", offline=False).y[-1] == (ROWS - 1) ** 2
        assert (cache / "toy/toy.csv").read_bytes() == TABLE
        assert not list(cache.rglob("*.unfinished"))

    return load


def test_a_download_that_keeps_breaking_off_goes_on_where_it_was(server, fetch):
    file = server.routes["/toy"] = File(lambda start: 1 << 16)
    fetch()
    assert file.starts == list(range(0, len(TABLE), 1 << 16))


@pytest.mark.parametrize("later", ["ranges", "no ranges", "a shorter file"])
def test_the_next_command_takes_up_what_the_last_one_got(later, server, fetch, cache):
    server.routes["/toy"] = File(lambda start: 0 if start else 1 << 18)
    with pytest.raises(DataError, match="connection broke"):
        fetch()
    (kept,) = files_in(cache)
    if later == "a shorter file":
        kept.write_bytes(TABLE + b"more")
    file = server.routes["/toy"] = File(lambda start: len(TABLE), ranges=later != "no ranges")
    fetch()
    assert file.starts[-1] == (1 << 18 if later == "ranges" else 0)


def test_a_server_with_no_ranges_is_given_up_when_it_gets_no_further(server, fetch, cache):
    file = server.routes["/toy"] = File(lambda start: 1 << 16, ranges=False)
    with pytest.raises(DataError, match="connection broke"):
        fetch()
    assert (file.starts, files_in(cache)) == ([0, 0], [])


def test_a_compressed_reply_is_resumed_uncompressed(server, fetch):
    def begin_compressed(handler):
        server.routes["/toy"], body = rest, gzip.compress(TABLE)
        handler.send_response(200)
        handler.send_header("Content-Encoding", "gzip")
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        handler.wfile.write(body[: len(body) // 2])

    def rest(handler):
        assert handler.headers["Accept-Encoding"] == "identity"
        file(handler)

    file, server.routes["/toy"] = File(lambda start: len(TABLE)), begin_compressed
    fetch()
    assert file.starts[0] > 0


def test_a_dead_first_address_leaves_time_for_the_second(server, fetch, monkeypatch):
    # A socket whose queue is full leaves further connections unanswered.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as dead,
        socket.create_connection(dead.getsockname()),
    ):
        addresses = dead.getsockname(), server.server_address
        found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", address) for address in addresses]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: found)
        monkeypatch.setattr(download, "PATIENCE_SECONDS", 3)
        server.routes["/toy"] = TABLE
        fetch()


@pytest.mark.parametrize("step", [(download, "_save"), (zipfile.ZipFile, "extract")])
def test_a_full_disk_is_named_at_once(step, server, toy, cache, monkeypatch):
    def fill_the_disk(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    server.routes = dict.fromkeys(["/first", "/second"], zipped({"toy.csv": TABLE}))
    toy(TABLE, *({"url": server.url + path, "member": "toy.csv"} for path in server.routes))
    monkeypatch.setattr(*step, fill_the_disk)
    with pytest.raises(DataError, match=r"disk is full.*PBPBENCH_CACHE") as caught:
        load_dataset("toy", offline=False)
    assert "network" not in str(caught.value)
    assert (server.asked, files_in(cache)) == (["/first"], [])
