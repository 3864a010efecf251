"""One HTTP download, which ends in bounded time whatever the server does."""

import hashlib
import threading
import time
from contextlib import suppress
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from requests.exceptions import ChunkedEncodingError
from tqdm import tqdm

from pbpbench.errors import DataError, is_disk_full

PATIENCE_SECONDS = 20.0
MIN_PROGRESS_BYTES = 100_000
"""A download is given up when it goes PATIENCE_SECONDS without gaining this much."""
CONNECT_SHARE = 0.25
"""The share of that time for each of a host's addresses, so that a dead one leaves some over."""

ZIP_ALLOWANCE_BYTES = 20_000_000
"""Room for what a zip file holds besides the data file."""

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
    transfer = _Transfer(url, path, max_bytes=expected_bytes + ZIP_ALLOWANCE_BYTES)
    transfer.start()
    try:
        _watch(transfer)
    except BaseException as error:
        transfer.abandoned.set()
        if transfer.can_resume and not is_disk_full(error):
            with suppress(OSError):
                path.replace(waiting)
        raise


class _Transfer(threading.Thread):
    """The timeouts of requests start again with each byte, so the clock is kept from outside."""

    def __init__(self, url: str, path: Path, max_bytes: int) -> None:
        super().__init__(daemon=True)
        self.url, self.path, self.max_bytes = url, path, max_bytes
        self.received = path.stat().st_size
        self.can_resume = self.received > 0
        self.total: int | None = None
        self.failure: Exception | None = None
        self.abandoned = threading.Event()

    def run(self) -> None:
        try:
            with requests.Session() as session:
                for scheme in ("http://", "https://"):
                    session.mount(scheme, HTTPAdapter(max_retries=RETRY))
                self._fetch_to_the_end(session)
        except Exception as error:
            self.failure = error

    def _fetch_to_the_end(self, session: requests.Session) -> None:
        """urllib3 does not retry a body that breaks off. Resume it as long as each try gains."""
        while True:
            before = self.received
            try:
                return self._fetch_the_rest(session)
            except ChunkedEncodingError:
                if self.received <= before or self.abandoned.is_set():
                    raise

    def _fetch_the_rest(self, session: requests.Session) -> None:
        # A range counts the bytes as they are sent, so they must come uncompressed.
        rest = {"Range": f"bytes={self.received}-", "Accept-Encoding": "identity"}
        timeouts = CONNECT_SHARE * PATIENCE_SECONDS, 2 * PATIENCE_SECONDS
        headers = rest if self.received else {}
        with session.get(self.url, headers=headers, stream=True, timeout=timeouts) as reply:
            if reply.status_code == requests.codes.range_not_satisfiable and self.received:
                self.received = 0
                return self._fetch_the_rest(session)
            return self._save(reply)

    def _save(self, reply: requests.Response) -> None:
        goes_on = reply.headers.get("Content-Range", "").startswith(f"bytes {self.received}-")
        if not goes_on:
            if reply.status_code != requests.codes.ok:
                raise DataError(f"the server answered {reply.status_code} {reply.reason}")
            self.received = 0
        self.can_resume = goes_on or reply.headers.get("Accept-Ranges") == "bytes"
        length = reply.headers.get("Content-Length", "")
        self.total = self.received + int(length) if length.isdecimal() else None
        with self.path.open("ab" if self.received else "wb") as file:
            for block in reply.iter_content(1 << 14):
                if self.abandoned.is_set():
                    return
                self.received += file.write(block)
                if self.received > self.max_bytes:
                    self.can_resume = False
                    raise DataError(f"the server sent far more than {self.path.name} holds")


def _watch(transfer: _Transfer) -> None:
    """Show the progress, and raise if the transfer stalls or fails."""
    milestone, deadline = transfer.received, time.monotonic() + PATIENCE_SECONDS
    with tqdm(desc=transfer.path.name, unit="B", unit_scale=True, disable=None, leave=False) as bar:
        while transfer.is_alive():
            milestone = min(milestone, transfer.received)  # A server may start again from zero.
            if time.monotonic() > deadline:
                gained = transfer.received - milestone
                raise DataError(f"timed out, with {gained:,} bytes in {PATIENCE_SECONDS:g} s")
            transfer.join(0.1)
            bar.total = transfer.total
            bar.update(transfer.received - bar.n)
            if transfer.received - milestone >= MIN_PROGRESS_BYTES:
                milestone, deadline = transfer.received, time.monotonic() + PATIENCE_SECONDS
    if failure := transfer.failure:
        if is_disk_full(failure):
            raise failure
        raise DataError(_reason(failure, transfer.path.name)) from failure


def _reason(error: Exception, name: str) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "no secure connection could be made; is the server's certificate valid?"
    if isinstance(error, requests.ConnectionError):
        return "no connection to the server"
    if isinstance(error, ChunkedEncodingError):
        return f"the connection broke before the end of {name}"
    return str(error)
