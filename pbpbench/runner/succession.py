"""How a new plan takes over a protocol's folder: what it keeps, replaces and must not lose."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pbpbench.errors import UsageError
from pbpbench.runner import Say
from pbpbench.runner.experiment import Experiment
from pbpbench.runner.ledger import Ledger
from pbpbench.runner.manifest import DamagedManifestError, Manifest, read_manifest
from pbpbench.runner.store import run_path
from pbpbench.runner.user_models import is_user_model

T = TypeVar("T")


def open_ledger(
    folder: Path, experiment: Experiment, planned: Manifest, say: Say, *, force: bool
) -> Ledger:
    """The ledger of the folder's manifest, once `planned` has merged into it or replaced it."""
    try:
        old = read_manifest(folder)
    except DamagedManifestError:
        say(f"The manifest in {folder} is damaged, and starts anew with this command's runs.")
        old = None
    merged = _in_order(old.merge(planned) if old else planned, experiment)
    ledger = Ledger(folder, experiment, merged, say)
    if not force:
        _refuse_loss(ledger, continued=old is not None and old.matches(merged))
    if old:
        _announce(old, merged, experiment, say)
    alive = {*ledger.stored, *ledger.earlier_rows, *planned.slots()}
    ledger.manifest = _without_dead_ends(merged, alive)
    return ledger


def can_merge(folder: Path, planned: Manifest) -> bool:
    """Whether `planned` would replace nothing."""
    old = read_manifest(folder)
    return old is None or old.matches(planned)


def _refuse_loss(ledger: Ledger, *, continued: bool) -> None:
    """Results with no store behind them may be run again, but not dropped."""
    slots = ledger.manifest.slots()
    successors = set(slots.values()) if continued else set()
    lost = sum(
        key not in slots
        and (row["dataset"], row["method"], row["repeat"]) not in successors
        and not run_path(ledger.folder, key).exists()
        for key, row in ledger.earlier_rows.items()
    )
    if lost:
        raise UsageError(
            f"{ledger.folder} holds {lost} results that are in no store, and this command would "
            "drop them. Choose another --out, or add --force."
        )


def _announce(old: Manifest, new: Manifest, experiment: Experiment, say: Say) -> None:
    ending = "are replaced; the old runs stay in the store."
    if not old.matches(new):
        say(f"{new.protocol}: now {new.options()}. The results for {old.options()} {ending}")
        return
    current = {series.key for _, _, series in new.series()}
    for name, entry in old.datasets.items():
        if changed := [method for method, each in entry.methods.items() if each.key not in current]:
            cause = "the code"
            if entry.digest != new.datasets[name].digest:
                cause = "the data or the CPU" if experiment.timed else "the data"
            say(f"{name}: {cause} changed, so the results of {', '.join(changed)} {ending}")


def _without_dead_ends(manifest: Manifest, alive: set[str]) -> Manifest:
    """Forget a user's estimator that never finished a run and is no longer asked for."""
    datasets = {}
    for name, entry in manifest.datasets.items():
        failed = [
            method
            for method, series in entry.methods.items()
            if is_user_model(method) and alive.isdisjoint(series.run_keys())
        ]
        if len(failed) < len(entry.methods):
            datasets[name] = entry.without(failed)
    return replace(manifest, datasets=datasets)


def _in_order(manifest: Manifest, experiment: Experiment) -> Manifest:
    """The protocol's own order, however the subsets came; the user's names follow."""
    datasets = {
        name: replace(entry, methods=_ordered(entry.methods, experiment.full.methods))
        for name, entry in _ordered(manifest.datasets, experiment.full.datasets).items()
    }
    return replace(manifest, datasets=datasets)


def _ordered(items: Mapping[str, T], first: Iterable[str]) -> dict[str, T]:
    return {name: items[name] for name in (*first, *items) if name in items}
