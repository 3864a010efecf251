"""The reference results, which ship with the package, and their runs set beside a user's."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from pbpbench.models import Array
from pbpbench.runner.store.results import Results, read_results


def reference_folder() -> Path:
    """The wheel's copy of the reference runs, or a checkout's own."""
    package = Path(__file__).parents[2]
    shipped = package / "reference"
    return shipped if shipped.is_dir() else package.parent / "results" / "reference"


def beside_reference(own: Results, asked: bool | None = None) -> Results:
    """With the shipped runs on the same data added, if that is asked, or else if `run` asked."""
    protocol = own.protocol
    is_wanted = own.manifest.reference if asked is None else asked
    if not (is_wanted and protocol.takes_reference):
        return own
    if not (reference := read_results(reference_folder(), protocol)):
        return own
    labels = dict(own.manifest.labels)
    planned = list(dict.fromkeys(method for _, method in own.manifest.series))
    if own.manifest.quick or own.manifest.overrides:
        # Under other settings, a method of the same name is another method.
        for name in reference.methods:
            if (label := labels.get(name, name)) in planned:
                labels[name] = f"shipped {label}"
    reference = reference.relabelled(labels)
    borrowed = {
        (dataset, method): series.release.removesuffix(".0")
        for (dataset, method), series in reference.manifest.series.items()
        if dataset in own.datasets
        and method in reference.methods
        and own.manifest.datasets[dataset].digest == reference.manifest.datasets[dataset].digest
        and not own.is_complete(dataset, method)
    }
    if not borrowed:
        return own

    def is_borrowed(frame: pd.DataFrame) -> Array:
        return pd.MultiIndex.from_frame(frame[["dataset", "method"]]).isin(list(borrowed))

    def joined(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
        parts = theirs[is_borrowed(theirs)], ours[~is_borrowed(ours)].dropna(axis=1, how="all")
        return pd.concat(parts, ignore_index=True)

    both = replace(
        own,
        runs=joined(reference.runs, own.runs),
        summary=joined(reference.summary, own.summary),
        extras={stem: joined(reference.extras[stem], each) for stem, each in own.extras.items()},
        borrowed=borrowed,
    )
    shipped = [name for name in reference.methods if any(name == m for _, m in borrowed)]
    return both.only(list(own.manifest.datasets), [*shipped, *own.methods, *planned])
