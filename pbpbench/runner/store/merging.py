"""Merging a new plan into a protocol's folder: what is replaced, and what must not be lost."""

import logging
from collections.abc import Collection
from dataclasses import replace

from pbpbench.atomic import atomic_file
from pbpbench.errors import UsageError
from pbpbench.runner.code import digest
from pbpbench.runner.protocol import Protocol
from pbpbench.runner.store.folder import Folder
from pbpbench.runner.store.manifest import FILE_NAME, Manifest, Pair

log = logging.getLogger(__name__)


def merge_into(
    folder: Folder, planned: Manifest, *, leaving: Collection[Pair], force: bool
) -> Manifest:
    """The folder's manifest without `leaving`, once `planned` has joined it or replaced it."""
    old = folder.manifest
    merged = _in_order(_merge(old.without(leaving), planned) if old else planned, folder.protocol)
    _protect_rows(folder, merged, force=force)
    if old:
        _announce(old, merged, folder.protocol)
    # A user's estimator is forgotten if it never finished a run, and is no longer asked for.
    abandoned = {
        pair
        for pair, series in merged.series.items()
        if pair[1] in merged.estimators
        and not (pair in planned.series or folder.outcomes(series.key))
    }
    return merged.without(abandoned)


def _merge(old: Manifest, new: Manifest) -> Manifest:
    """`new`, with all of `old` that still holds."""
    labels = {name: label for name, label in old.labels.items() if label not in new.estimators}
    reference = old.reference if new.reference is None else new.reference
    new = replace(new, labels={**labels, **new.labels}, reference=reference)
    if not old.matches(new):
        return new
    datasets, estimators = {**old.datasets, **new.datasets}, {**old.estimators, **new.estimators}
    # A name that now means other data, or another method, must keep none of its old runs.
    series = {
        (dataset, method): each
        for (dataset, method), each in old.series.items()
        if old.datasets[dataset].digest == datasets[dataset].digest
        and old.estimators.get(method, "") in ("", estimators.get(method))
    }
    for pair, each in new.series.items():
        if (older := series.get(pair)) and older.key == each.key:
            each = replace(older.confirmed_by(each), planned=max(older.planned, each.planned))
        series[pair] = each
    missing, found = {**old.missing, **new.missing}, {name for name, _ in series}
    return replace(
        new,
        datasets=datasets,
        series=series,
        missing={name: why for name, why in missing.items() if name not in found},
        estimators=estimators,
        extras=old.extras,
    )


def _protect_rows(folder: Folder, merged: Manifest, *, force: bool) -> None:
    """Rows that are in no store may be run again, but not dropped. A copy is kept either way."""
    slots = merged.slots()
    leaving = {
        key: (row["dataset"], row["method"], row["repeat"])
        for key, row in folder.rows.items()
        if key not in slots and not folder.is_stored(key)
    }
    is_continued = folder.manifest is not None and folder.manifest.matches(merged)
    run_again = set(slots.values()) if is_continued else set()
    if not force and (lost := sum(slot not in run_again for slot in leaving.values())):
        raise UsageError(
            f"{folder.path} holds {lost} results that are in no store, and this command would "
            "drop them. Choose another --out, or add --force."
        )
    is_stored = folder.manifest and all(map(folder.is_stored, folder.manifest.slots()))
    if leaving or (folder.is_damaged and not is_stored):
        files = [*sorted(folder.path.glob("*.csv")), *folder.path.glob(FILE_NAME)]
        contents = {file.name: file.read_bytes() for file in files}
        aside = folder.path / "store" / f"replaced-{digest(repr(contents))}"
        for name, content in contents.items():
            with atomic_file(aside / name) as file:
                file.write(content)
        log.info(f"Results that are in no store are replaced, and kept in {aside}.")


def _announce(old: Manifest, new: Manifest, protocol: Protocol) -> None:
    ending = "are replaced; the old runs stay in the store."
    if not old.matches(new):
        log.info(f"{new.protocol}: now {new.options()}. The results for {old.options()} {ending}")
        return
    current = {series.key for series in new.series.values()}
    gone = [pair for pair, series in old.series.items() if series.key not in current]
    for name, entry in old.datasets.items():
        if changed := [method for dataset, method in gone if dataset == name]:
            cause = "the code"
            if any(old.estimators.get(m, "") != new.estimators.get(m, "") for m in changed):
                cause = "the method"
            if entry.digest != new.datasets.get(name, entry).digest:
                cause = "the data"
            if protocol.timed:
                cause = "the code, the data or the CPU"
            log.info(f"{name}: {cause} changed, so the results of {', '.join(changed)} {ending}")


def _in_order(manifest: Manifest, protocol: Protocol) -> Manifest:
    """The protocol's own order, however the subsets came; the user's names follow."""
    datasets, methods = [*protocol.full.datasets, *manifest.datasets], list(protocol.methods)

    def place(pair: Pair) -> tuple[int, int]:
        dataset, method = pair
        return datasets.index(dataset), [*methods, method].index(method)

    pairs = sorted(manifest.series, key=place)
    return replace(
        manifest,
        datasets={name: manifest.datasets[name] for name, _ in pairs},
        series={pair: manifest.series[pair] for pair in pairs},
    )
