"""The CSV files of a protocol's folder: how they are made, written and read."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbpbench.data.csv_text import read_csv
from pbpbench.errors import PbpbenchError
from pbpbench.runner.manifest import Manifest, Slot
from pbpbench.runner.store import StoredRun

Row = Mapping[str, Any]
"""A line of runs.csv."""

_SLOT = ["dataset", "method", "repeat"]
_LABELS = [*_SLOT, "seed", "quick"]


def run_row(stored: StoredRun, quick: bool) -> Row:
    run = stored.run
    labels = zip(_LABELS, (run.dataset, run.method, run.repeat, run.seed, quick), strict=True)
    return {**dict(labels), **stored.outcome.scores, "key": stored.key}


def runs_frame(manifest: Manifest, rows: Mapping[str, Row]) -> pd.DataFrame:
    """Those of `rows`, given by key, that the manifest names, in its order."""
    chosen = [rows[key] for key in manifest.slots() if key in rows]
    columns = dict.fromkeys(name for row in chosen for name in row if name != "key")
    return pd.DataFrame(chosen, columns=[*(columns or _LABELS), "key"])


def summarise(manifest: Manifest, runs: pd.DataFrame) -> pd.DataFrame:
    """Means and standard errors for each planned series, also one that has no run yet."""
    pair = ["dataset", "method"]
    planned = pd.DataFrame(
        [(dataset, method, series.planned) for dataset, method, series in manifest.series()],
        columns=[*pair, "planned"],
    ).set_index(pair)
    scores = runs.drop(columns=_LABELS)
    numeric = [name for name in scores if _is_numeric(scores[name])]
    groups = scores[numeric].astype(float).groupby([runs[name] for name in pair])
    counts = groups.size().reindex(planned.index, fill_value=0)
    columns = {"runs": counts, "planned": planned["planned"], "quick": manifest.quick}
    for name in numeric:
        columns |= {name: groups[name].mean(), f"{name}_se": groups[name].sem()}
    return pd.DataFrame(columns, index=planned.index).reset_index()


def _is_numeric(column: pd.Series) -> bool:
    kinds = ("floating", "integer", "mixed-integer-float", "boolean")
    return pd.api.types.infer_dtype(column, skipna=True) in kinds


def merge_extra(
    old: pd.DataFrame, new: pd.DataFrame, kept: Iterable[Slot], order: Iterable[Slot]
) -> pd.DataFrame:
    """`new`, but with the rows of `old` that come from the `kept` runs, which are not stored.

    A row comes from the runs that it matches in whichever of dataset, method and repeat it has.
    """
    columns = [name for name in _SLOT if name in old]

    def places(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in frame.reindex(columns=columns).to_numpy(object)]

    held = set(places(pd.DataFrame(kept, columns=_SLOT)))
    parts = [
        old.loc[[place in held for place in places(old)]],
        new.loc[[place not in held for place in places(new)]],
    ]
    merged = pd.concat([part for part in parts if len(part)] or [new])
    ranks = {place: rank for rank, place in enumerate(places(pd.DataFrame(order, columns=_SLOT)))}
    return merged.iloc[np.argsort([ranks.get(place, -1) for place in places(merged)], stable=True)]


def read_rows(folder: Path) -> dict[str, Row]:
    """The lines of runs.csv by key."""
    path = folder / "runs.csv"
    if not path.is_file():
        return {}
    frame = read_export(path, required=[*_LABELS, "key"])
    if frame["key"].isna().any():
        raise _damaged(path)
    return {row["key"]: row for row in frame.to_dict("records")}


def read_export(path: Path, required: Collection[str] = ()) -> pd.DataFrame:
    try:
        frame = read_csv(path)
        is_whole = path.read_bytes().endswith(b"\n")
    except (ValueError, FileNotFoundError, PbpbenchError) as error:
        raise _damaged(path) from error
    if not (is_whole and set(required) <= set(frame)):
        raise _damaged(path)
    return frame


def _damaged(path: Path) -> PbpbenchError:
    remedy = f"`pbpbench run {path.parent.name}` writes it anew from the stored runs"
    return PbpbenchError(f"{path} is damaged or missing. {remedy}.")
