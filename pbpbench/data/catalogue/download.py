"""One HTTP download, which is given up if it stops making progress."""

import hashlib
import multiprocessing
import time
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm
from urllib3.exceptions import HTTPError, ReadTimeoutError

from pbpbench.errors import DataError, is_disk_full

PATIENCE_SECONDS = 20.0
MIN_PROGRESS_BYTES = 100_000
"""A download is given up when it goes PATIENCE_SECONDS without gaining this much."""
CONNECT_SHARE = 0.25
"""The share of that time for each of a host's addresses, so that a dead one leaves some over."""

ZIP_ALLOWANCE_BYTES = 20_000_000
"""Room for what a zip file holds besides the data file."""
_BLOCK_BYTES = 1 << 14

RETRY = Retry(
    total=2,
    read=False,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False,
    raise_on_status=False,
)


def download(url: str, path: Path, expected_bytes: int, unfinished: Path) -> None:
    """Save the reply at `path`, or raise DataError with the reason.

    If the server can resume, what an interrupted download got waits in the folder `unfinished`.
    """
    waiting = unfinished / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.unfinished"
    path.touch()
    with suppress(OSError):
        waiting.replace(path)  # Moved, so that two commands never write one file.
    can_resume, max_bytes = path.stat().st_size > 0, expected_bytes + ZIP_ALLOWANCE_BYTES
    try:
        while True:  # urllib3 does not retry a body that breaks off. Go on while each try gains.
            with _ask(url, start := path.stat().st_size) as reply:
                goes_on = reply.status_code == requests.codes.partial_content
                can_resume = goes_on or reply.headers.get("Accept-Ranges") == "bytes"
                with suppress(HTTPError):
                    return _save(reply, path, start if goes_on else 0, max_bytes)
            if path.stat().st_size < start + _BLOCK_BYTES:
                raise DataError(f"the connection broke before the end of {path.name}")
    except BaseException as error:
        if can_resume and path.stat().st_size <= max_bytes and not is_disk_full(error):
            with suppress(OSError):
                path.replace(waiting)
        raise


def _ask(url: str, start: int) -> requests.Response:
    """A reply that has the file from that byte on, or else all of it."""
    # A range counts the bytes as they are sent, so they must come uncompressed.
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"} if start else {}
    timeouts = CONNECT_SHARE * PATIENCE_SECONDS, PATIENCE_SECONDS
    options = {"headers": headers, "stream": True, "timeout": timeouts}
    try:
        # The timeouts of requests start again with each byte, so the clock is kept from outside.
        with requests.Session() as session, ThreadPool(1) as thread:
            for scheme in "http://", "https://":
                session.mount(scheme, HTTPAdapter(max_retries=RETRY))
            reply = thread.apply_async(session.get, [url], options).get(PATIENCE_SECONDS)
    except (multiprocessing.TimeoutError, requests.ReadTimeout):
        raise DataError(f"timed out, with no answer in {PATIENCE_SECONDS:g} s") from None
    except requests.exceptions.SSLError as error:
        raise DataError("no secure connection; is the server's certificate valid?") from error
    except requests.ConnectionError as error:
        raise DataError("no connection to the server") from error
    goes_on = reply.headers.get("Content-Range", "").startswith(f"bytes {start}-")
    if reply.status_code == requests.codes.ok or goes_on:
        return reply
    reply.close()
    if start and reply.status_code == requests.codes.range_not_satisfiable:
        return _ask(url, 0)
    raise DataError(f"the server answered {reply.status_code} {reply.reason}")


def _save(reply: requests.Response, path: Path, start: int, max_bytes: int) -> None:
    total = reply.raw.length_remaining and start + reply.raw.length_remaining
    milestone, deadline = start, time.monotonic() + PATIENCE_SECONDS
    bar = tqdm(desc=path.name, total=total, unit="B", unit_scale=True, disable=None, leave=False)
    with bar, path.open("ab" if start else "wb") as file, suppress(ReadTimeoutError):
        while time.monotonic() < deadline:
            if not (block := reply.raw.read1(_BLOCK_BYTES, decode_content=True)):
                return
            file.write(block)
            bar.update(file.tell() - bar.n)
            if file.tell() > max_bytes:
                raise DataError(f"the server sent far more than {path.name} holds")
            if file.tell() >= milestone + MIN_PROGRESS_BYTES:
                milestone, deadline = file.tell(), time.monotonic() + PATIENCE_SECONDS
    raise DataError(f"timed out, with under {MIN_PROGRESS_BYTES:,} bytes in {PATIENCE_SECONDS:g} s")
