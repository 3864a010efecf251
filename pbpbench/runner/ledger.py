"""Keeps a protocol's manifest and CSV files in step with its store."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pbpbench.data.csv_text import write_csv
from pbpbench.errors import PbpbenchError
from pbpbench.runner import Say, exports
from pbpbench.runner.experiment import Experiment
from pbpbench.runner.lock import folder_lock
from pbpbench.runner.manifest import Manifest, read_manifest, write_manifest
from pbpbench.runner.store import DamagedRunError, StoredRun, read_run, write_run

_EXPORT_SHARE = 0.02


class Ledger:
    """The finished runs of a manifest. To write, the caller must hold the folder's lock.

    A folder may have CSV files and no store, as committed results do. Its runs are kept as they
    were exported, until they are run again.
    """

    def __init__(self, folder: Path, experiment: Experiment, manifest: Manifest, say: Say) -> None:
        self.folder = folder
        self.experiment = experiment
        self.manifest = manifest
        self._opened = time.monotonic()
        self._seconds_exporting = 0.0
        self.stored: dict[str, StoredRun] = {}
        for key in manifest.slots():
            try:
                if stored := read_run(folder, key):
                    self.stored[key] = stored
            except DamagedRunError as error:
                say(f"{error}, and counts as not stored.")
        self.earlier_rows: dict[str, exports.Row] = {}
        self._earlier_extras: dict[str, pd.DataFrame] = {}
        with suppress(PbpbenchError):  # The next export mends a damaged file.
            self.earlier_rows = exports.read_rows(folder)
            if self._unstored():
                for stem in manifest.extras:
                    self._earlier_extras[stem] = exports.read_export(folder / f"{stem}.csv")

    def add(self, stored: StoredRun) -> None:
        write_run(self.folder, stored)
        self.stored[stored.key] = stored

    def export_progress(self) -> None:
        """Keep the CSV files current, as far as a second and a small share of the time allow."""
        start = time.monotonic()
        if self._seconds_exporting < 1 + _EXPORT_SHARE * (start - self._opened):
            self.export(final=False)
            self._seconds_exporting += time.monotonic() - start

    def export(self, *, final: bool) -> None:
        """Write the CSV files and the manifest. Unless `final`, more runs may follow."""
        finished = [self.stored[key] for key in self.manifest.slots() if key in self.stored]
        rows = {each.key: exports.run_row(each, self.manifest.quick) for each in finished}
        runs = exports.runs_frame(self.manifest, self.earlier_rows | rows)
        extras = self._extras(finished)
        environments = list(self.manifest.environments) if self._unstored() else []
        for each in finished:
            if each.environment not in environments:
                environments.append(each.environment)

        # Each row names its run, so a crash between these files cannot mislabel a result.
        frames = {"runs": runs, "summary": exports.summarise(self.manifest, runs), **extras}
        for stem, frame in frames.items():
            write_csv(frame, self.folder / f"{stem}.csv")
        manifest = replace(
            self.manifest, environments=tuple(environments), extras=tuple(extras), exported=final
        )
        write_manifest(self.folder, manifest)

    def _unstored(self) -> list[str]:
        """The keys of the runs that only the CSV files hold."""
        planned = self.manifest.slots()
        return [key for key in self.earlier_rows if key in planned and key not in self.stored]

    def _extras(self, finished: Iterable[StoredRun]) -> dict[str, pd.DataFrame]:
        pairs = [(each.run, each.outcome) for each in finished]
        extras = dict(self.experiment.export(pairs)) if pairs else {}
        slots = self.manifest.slots()
        if kept := [slots[key] for key in self._unstored()]:
            for stem, old in self._earlier_extras.items():
                new = extras.get(stem, old[:0])
                extras[stem] = exports.merge_extra(old, new, kept, slots.values())
        return extras


def catch_up(experiment: Experiment, out: Path, say: Say) -> bool:
    """Export what a killed command stored and did not get to export. True if it did so."""
    folder = out / experiment.name
    manifest = read_manifest(folder)
    if manifest is None or manifest.exported:
        return False
    # Where a command is still at work, or the folder is read-only, the last export must do.
    with suppress(OSError), folder_lock(folder, wait=False):
        Ledger(folder, experiment, read_manifest(folder) or manifest, say).export(final=True)
        return True
    return False
