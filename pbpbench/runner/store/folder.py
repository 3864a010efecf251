"""A protocol's folder: the runs that it holds, and the manifest and CSV files that show them."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
from filelock import BaseFileLock, FileLock

from pbpbench.data.csv_text import write_csv
from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.run import Outcome, Run
from pbpbench.runner.protocol import Protocol
from pbpbench.runner.store import exports
from pbpbench.runner.store.manifest import (
    FILE_NAME,
    Manifest,
    Series,
    distinct,
    read_manifest,
    read_sound_manifest,
    write_manifest,
)
from pbpbench.runner.store.results import Results, make_results
from pbpbench.runner.store.run_files import DamagedRunError, read_run, write_run

log = logging.getLogger(__name__)

_KEY = re.compile(r"([0-9a-f]+)-(0|[1-9][0-9]*)")
_EXPORT_SHARE = 0.01


class Folder:
    """Every run that it holds, whether or not its manifest names it. To write, hold its lock.

    A run is its file in the store. Committed results have no store, so a row of runs.csv stands
    for a run that has no file, until that is run again.
    """

    def __init__(self, path: Path, protocol: Protocol) -> None:
        self.path, self.protocol = path, protocol
        self.manifest = read_sound_manifest(path)
        """As it was found, like the CSV files. One that is damaged counts as absent."""
        self.rows: dict[str, exports.Row] = {}
        self.curves: dict[str, pd.DataFrame] = {}
        self.is_damaged = False
        """Whether a CSV file could not be read, so that its rows are not known."""
        try:
            self.rows = exports.read_rows(path)
            for stem in self.manifest.extras if self.manifest else ():
                self.curves[stem] = exports.read_export(path / f"{stem}.csv")
        except PbpbenchError:
            self.is_damaged = True
        self.unwritten: list[Path] = []
        """The CSV files that the last export could not replace."""
        self._stored = {file.stem for file in (path / "store").glob("*.npz")}
        self._files: dict[str, tuple[Run, Outcome] | None] = {}
        self._repeats: dict[str, set[int]] = {}
        for key in (*self._stored, *self.rows):
            self._index(key)
        self._next_export = time.monotonic()

    def read(self, key: str) -> tuple[Run, Outcome] | None:
        """The run in the store, if it is there and sound."""
        if key in self._stored and key not in self._files:
            self._files[key] = None
            try:
                self._files[key] = read_run(self.path, key)
            except DamagedRunError as error:
                log.info(f"{error}, and counts as not stored.")
        return self._files.get(key)

    def files(self, series: str) -> dict[int, Outcome]:
        """The runs of a series that are in the store, by repeat."""
        return {run.repeat: outcome for run, outcome in self._read_series(series)}

    def outcomes(self, series: str) -> dict[int, Outcome]:
        """The same, with the scores of those that only runs.csv holds."""
        keys = {repeat: f"{series}-{repeat}" for repeat in self._repeats.get(series, ())}
        rows = {n: self.rows[key] for n, key in keys.items() if key not in self._stored}
        return {n: Outcome(exports.row_scores(row)) for n, row in rows.items()} | self.files(series)

    def first_runs(self) -> Iterator[tuple[str, Run]]:
        """The key and the first run of each series in the store, the longest series first."""
        for series in sorted(self._repeats, key=lambda key: (-len(self._repeats[key]), key)):
            if first := next(self._read_series(series), None):
                yield series, first[0]

    def is_stored(self, key: str) -> bool:
        return key in self._stored

    def store(self, run: Run, outcome: Outcome) -> None:
        write_run(self.path, run, outcome)
        self._stored.add(run.key)
        self._files[run.key] = run, outcome
        self._index(run.key)

    def export_progress(self, manifest: Manifest) -> None:
        """Keep the CSV files current, as far as a small share of the time allows."""
        if (start := time.monotonic()) >= self._next_export:
            self.export(manifest, final=False)
            self._next_export = start + (time.monotonic() - start) / _EXPORT_SHARE

    def export(self, manifest: Manifest, *, final: bool) -> Results | None:
        """Write the CSV files and the manifest, and give the results, if there are any.

        Unless `final`, more runs may follow.
        """
        finished = list(filter(None, map(self.read, manifest.slots())))
        rows = {run.key: exports.run_row(run, outcome, manifest.quick) for run, outcome in finished}
        runs = exports.runs_frame(manifest, self.rows | rows)
        extras = self._extras(manifest, finished)
        manifest = replace(
            manifest,
            series={pair: self._located(each) for pair, each in manifest.series.items()},
            extras=tuple(extras),
            extra_rows={stem: len(frame) for stem, frame in extras.items()},
        )
        results = make_results(self.protocol, manifest, runs, extras, self.path.parent)

        # Each row names its run, so a crash between these files cannot mislabel a result.
        self._write({"runs": runs, "summary": results.summary, **extras})
        write_manifest(self.path, replace(manifest, exported=final and not self.unwritten))
        return results if len(runs) else None

    def _index(self, key: str) -> None:
        if parts := _KEY.fullmatch(str(key)):
            self._repeats.setdefault(parts[1], set()).add(int(parts[2]))

    def _read_series(self, series: str) -> Iterator[tuple[Run, Outcome]]:
        keys = (f"{series}-{repeat}" for repeat in sorted(self._repeats.get(series, ())))
        return filter(None, map(self.read, keys))

    def _is_only_a_row(self, key: str) -> bool:
        return key in self.rows and not self.read(key)

    def _located(self, series: Series) -> Series:
        """With the environments of its runs. Those of mere rows are known from the manifest."""
        keys = series.run_keys()
        earlier = series.environments if any(map(self._is_only_a_row, keys)) else ()
        stored = (outcome.environment for _, outcome in filter(None, map(self.read, keys)))
        return replace(series, environments=tuple(distinct([*earlier, *stored])))

    def _extras(
        self, manifest: Manifest, finished: Sequence[tuple[Run, Outcome]]
    ) -> dict[str, pd.DataFrame]:
        extras = dict(self.protocol.export(finished)) if finished else {}
        slots = manifest.slots()
        if kept := [slot for key, slot in slots.items() if self._is_only_a_row(key)]:
            for stem, old in self.curves.items():
                new = extras.get(stem, old[:0])
                extras[stem] = exports.merge_extra(old, new, kept, slots.values())
        return extras

    def _write(self, frames: dict[str, pd.DataFrame]) -> None:
        """A file that another program holds open, as Excel does on Windows, stops no run."""
        known, self.unwritten = self.unwritten, []
        for stem, frame in frames.items():
            path = self.path / f"{stem}.csv"
            try:
                write_csv(frame, path)
            except OSError as error:
                self.unwritten.append(path)
                if path not in known:
                    log.info(f"Cannot replace {path}: {error.strerror}. No stored run is lost.")


def folder_lock(path: Path) -> BaseFileLock:
    """Its file is in the store, which is not committed. The system frees a killed command's."""
    return FileLock(path / "store" / ".lock")


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Have a protocol's folder to ourselves, and explain a failure to write there."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = folder_lock(path)
        try:
            held = lock.acquire(blocking=False)
        except TimeoutError:
            log.info(f"Waiting for another pbpbench command, which is using {path}.")
            held = lock.acquire()
        with held:
            for leftover in path.rglob(".*.partial"):
                leftover.unlink()
            yield
    except OSError as error:
        raise PbpbenchError(
            f"Cannot write to {error.filename or path}: {error.strerror or error}. "
            "The stored runs are safe; once that is mended, the same command runs the rest."
        ) from error


def catch_up(out: Path, protocol: Protocol) -> Results | None:
    """Export what an earlier command stored and could not export, and give the results if so."""
    path = out / protocol.name
    manifest = read_manifest(path)
    if manifest is None or manifest.exported:
        return None
    # Where a command is still at work, or the folder is read-only, the last export must do.
    with suppress(OSError), folder_lock(path).acquire(blocking=False):
        folder = Folder(path, protocol)
        return folder.export(folder.manifest or manifest, final=True)
    return None


def is_ours(path: Path) -> bool:
    """Whether we have worked in this protocol's folder, whatever was damaged since."""
    with suppress(PbpbenchError):
        if exports.read_rows(path):
            return True
    has_store = any(path.glob("store/*-0.npz")) or Path(folder_lock(path).lock_file).exists()
    return has_store or read_sound_manifest(path) is not None


def output_files(out: Path, protocol: Protocol) -> list[Path]:
    names = [f"{stem}.csv" for stem in ("runs", "summary", *protocol.export([]))]
    return [out / protocol.name / name for name in (*names, FILE_NAME)]
