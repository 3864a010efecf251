"""The reference results, which ship with the package, and their runs set beside a user's."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from pbpbench.runner.store.results import Results, read_results


def reference_folder() -> Path:
    """The wheel's copy of the reference runs, or a checkout's own."""
    package = Path(__file__).parents[2]
    shipped = package / "reference"
    return shipped if shipped.is_dir() else package.parent / "results" / "reference"


def beside_reference(own: Results) -> Results:
    """With the shipped runs on the same data added, if `run --reference` asked for them."""
    reference = own.manifest.reference and read_results(reference_folder(), own.experiment)
    if not reference:
        return own
    entries = {
        name: entry
        for name, entry in reference.manifest.datasets.items()
        if name in own.datasets and own.manifest.datasets[name].digest == entry.digest
    }
    reference = reference.only(list(entries), reference.methods)
    names = {
        method: f"{method} (shipped)" if method in own.methods else method
        for method in reference.methods
        if not _is_superseded(method, reference, own)
    }
    if not names:
        return own
    shipped = {}
    for method, name in names.items():
        series = (entry.methods[method] for entry in entries.values() if method in entry.methods)
        shipped[name] = ", ".join(sorted({each.release.removesuffix(".0") for each in series}))

    def joined(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
        theirs = theirs[theirs["method"].isin(names)].replace({"method": names})
        return pd.concat([theirs, ours.dropna(axis="columns", how="all")], ignore_index=True)

    both = replace(
        own,
        runs=joined(reference.runs, own.runs),
        summary=joined(reference.summary, own.summary),
        extras={stem: joined(reference.extras[stem], each) for stem, each in own.extras.items()},
        shipped=shipped,
    )
    newest_first = sorted(shipped, key=shipped.__getitem__, reverse=True)
    return both.only(list(own.manifest.datasets), [*newest_first, *own.methods])


def _is_superseded(method: str, reference: Results, own: Results) -> bool:
    """Whether the user ran this method as we did, and as often. It would be ranked twice."""
    if own.manifest.quick or own.manifest.overrides:
        return False
    theirs, ours = (
        each.runs[each.runs["method"] == method]["dataset"].value_counts()
        for each in (reference, own)
    )
    return bool((ours.reindex(theirs.index, fill_value=0) >= theirs).all())
