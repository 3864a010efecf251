import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pbpbench.data import commands, load_dataset
from pbpbench.data.catalogue import download, recipes
from pbpbench.data.catalogue.cache import arrays_path
from pbpbench.errors import DataError

TOY = b"a,b,y\n1,2,3\n4,5,6\n7,8,9\n"
SAMPLES = Path(__file__).with_name("samples")


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def assert_toy(**options):
    dataset = load_dataset("toy", **options)
    assert dataset.X.tolist() == [[1, 2], [4, 5], [7, 8]]
    assert dataset.y.tolist() == [3, 6, 9]


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def hang(handler):
    handler.server.closing.wait()


def trickle(handler):
    while not handler.server.closing.wait(0.02):
        handler.wfile.write(b"1")


def trickle_body(handler):
    handler.begin(10**6)
    trickle(handler)


def hang_in_the_body(handler):
    handler.begin(10**6)
    hang(handler)


def trickle_headers(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nServer: ")
    trickle(handler)


def cut_short(handler):
    handler.begin(len(TOY))
    handler.wfile.write(TOY[:9])


def endless(handler):
    handler.begin(10**12)
    while not handler.server.closing.is_set():
        handler.wfile.write(bytes(1 << 16))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    (tmp_path / "mirror/toy").mkdir(parents=True)
    (tmp_path / "mirror/toy/toy.csv").write_bytes(TOY)
    monkeypatch.setenv("PBPBENCH_MIRROR", str(tmp_path / "mirror"))
    return tmp_path / "mirror"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (404, "answered 404"),
        (502, "answered 502"),
        (b"<html>Please sign in</html>", "toy.csv is damaged or is another file"),
        (TOY.replace(b"9", b"0"), "toy.csv is damaged or is another file"),
        (cut_short, "connection broke"),
        (endless, "far more"),
        (hang, "timed out"),
        (hang_in_the_body, "timed out"),
        (trickle_body, "timed out"),
        (trickle_headers, "timed out"),
    ],
)
def test_a_faulty_server_is_named_never_cached_and_passed_over(
    fault, reason, server, toy, cache, monkeypatch
):
    monkeypatch.setattr(download, "RETRY", download.RETRY.new(backoff_factor=0))
    server.routes = {"/bad": fault}
    toy(TOY, {"url": f"{server.url}/bad"}, {"url": f"{server.url}/good"})
    with monkeypatch.context() as hurried, pytest.raises(DataError, match=reason) as caught:
        if reason == "timed out":
            hurried.setattr(download, "PATIENCE_SECONDS", 0.3)
        load_dataset("toy", offline=False)
    assert str(caught.value).endswith(str(cache / "toy/toy.csv"))
    assert files_in(cache) == []

    if reason != "timed out":
        server.routes["/good"] = TOY
        assert_toy(offline=False)
    else:
        assert f"{server.url}/good" in str(caught.value)


def test_a_passing_fault_is_retried(server, toy):
    def fail_once(handler):
        server.routes["/toy"] = TOY
        handler.send_error(503)

    server.routes["/toy"] = fail_once
    toy(TOY, {"url": f"{server.url}/toy"})
    assert_toy(offline=False)


def test_a_zip_member_is_taken_by_its_full_name(server, toy, cache):
    server.routes = {
        "/page.zip": b"<html></html>",
        "/other.zip": zipped({"README": b""}),
        "/good.zip": zipped({"__MACOSX/A B/toy.csv": b"twin", "A B/toy.csv": TOY}),
    }
    toy(TOY, *({"url": server.url + path, "member": "A B/toy.csv"} for path in server.routes))
    assert_toy(offline=False)
    assert server.asked == list(server.routes)
    assert (cache / "toy/toy.csv").read_bytes() == TOY


def test_the_order_is_cache_mirror_package_upstream(server, toy, mirror, cache, monkeypatch):
    package = mirror.parent / "toy_package"
    package.mkdir()
    (package / "__init__.py").write_text("raise SystemExit('must not be imported')")
    (package / "toy.csv").write_bytes(TOY)
    monkeypatch.syspath_prepend(mirror.parent)
    server.routes["/toy"] = TOY
    toy(TOY, {"url": f"{server.url}/toy"}, {"package": "toy_package/toy.csv"})

    assert commands.fetch("toy", offline=False).endswith("from the mirror")
    assert commands.fetch("toy", offline=False).endswith("from the cache")
    shutil.rmtree(cache)
    shutil.rmtree(mirror)
    assert commands.fetch("toy", offline=False).endswith("from the package toy_package")
    assert server.asked == []
    (package / "toy.csv").unlink()
    assert commands.fetch("toy", offline=False).endswith(f"from {server.url}/toy")


def test_a_mirror_can_be_a_url_but_not_while_offline(server, toy, monkeypatch):
    server.routes["/m/toy/a%20b.csv"] = TOY
    monkeypatch.setenv("PBPBENCH_MIRROR", f"{server.url}/m/")
    toy(TOY, {"url": f"{server.url}/upstream"}, file="a b.csv")
    with pytest.raises(DataError, match="offline"):
        load_dataset("toy")
    assert server.asked == []
    assert_toy(offline=False)


def test_a_file_put_where_the_message_says_is_used(toy):
    toy(TOY)
    with pytest.raises(DataError) as caught:
        load_dataset("toy")
    Path(str(caught.value).partition("save it as ")[2]).write_bytes(TOY)
    assert_toy()


def test_a_cached_file_cut_short_is_named_then_mended(toy, mirror, cache, monkeypatch):
    toy(TOY)
    (cache / "toy").mkdir(parents=True)
    (cache / "toy/toy.csv").write_bytes(TOY[:-6])
    with monkeypatch.context() as patch:
        patch.delenv("PBPBENCH_MIRROR")
        with pytest.raises(DataError, match=r"toy\.csv is damaged"):
            load_dataset("toy")
    assert [name for name, ok, _ in commands.verify() if not ok] == ["toy"]
    commands.fetch("toy")
    assert (cache / "toy/toy.csv").read_bytes() == TOY
    assert all(ok for _, ok, _ in commands.verify())


def test_a_file_is_parsed_once_unless_its_entry_changes(toy, mirror, monkeypatch):
    toy(TOY)
    assert_toy()
    with monkeypatch.context() as patch:
        patch.delattr(recipes, "parse")
        assert_toy()
    toy(TOY, target="a")
    assert load_dataset("toy").y.tolist() == [1, 4, 7]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-40],
        lambda content: content.replace(np.float64(5).tobytes(), np.float64(55).tobytes()),
    ],
)
def test_damaged_arrays_are_noticed_and_mended(damage, toy, mirror, caplog):
    stored = arrays_path(toy(TOY))
    assert_toy()
    stored.write_bytes(damage(stored.read_bytes()))
    assert [name for name, ok, _ in commands.verify() if not ok] == ["toy"]
    assert_toy()
    assert stored.name in caplog.text
    assert all(ok for _, ok, _ in commands.verify())


def test_arrays_of_format_1_are_still_read(toy):
    stored = arrays_path(toy(TOY))
    stored.parent.mkdir(parents=True)
    shutil.copy(SAMPLES / "arrays-v1.npz", stored)
    assert_toy()


def test_loading_needs_no_writable_cache(server, toy, mirror, cache):
    cache.write_text("A file is in the way, which stops even root.")
    server.routes["/toy"] = TOY
    toy(TOY, {"url": f"{server.url}/toy"})
    assert_toy()
    assert "not kept" in commands.fetch("toy")
    shutil.rmtree(mirror)
    assert_toy(offline=False)


def test_values_other_than_the_catalogue_records_are_refused(toy, mirror):
    toy(TOY, digest="0123456789abcdef")
    with pytest.raises(DataError, match="other values"):
        load_dataset("toy")
