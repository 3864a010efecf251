"""The CSV files of a protocol's folder: how they are made, written and read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbpbench.data.csv_text import read_csv
from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.run import Outcome, Run
from pbpbench.runner.store.manifest import Manifest, Slot

Row = Mapping[str, Any]
"""A line of runs.csv."""

_SLOT = ["dataset", "method", "repeat"]
_LABELS = [*_SLOT, "seed", "quick"]


def run_row(run: Run, outcome: Outcome, quick: bool) -> Row:
    labels = zip(_LABELS, (run.dataset, run.method, run.repeat, run.seed, quick), strict=True)
    return {**dict(labels), **outcome.scores, "key": run.key}


def row_scores(row: Row) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in (*_LABELS, "key")}


def runs_frame(manifest: Manifest, rows: Mapping[str, Row]) -> pd.DataFrame:
    """Those of `rows`, given by key, that the manifest names, in its order."""
    chosen = [rows[key] for key in manifest.slots() if key in rows]
    columns = dict.fromkeys(name for row in chosen for name in row if name != "key")
    return pd.DataFrame(chosen, columns=[*(columns or _LABELS), "key"])


def summarise(manifest: Manifest, runs: pd.DataFrame) -> pd.DataFrame:
    """Means and standard errors for each planned series, also one that has no run yet."""
    pair = ["dataset", "method"]
    planned = pd.DataFrame(
        [(*names, series.planned) for names, series in manifest.series.items()],
        columns=[*pair, "planned"],
    ).set_index(pair)
    scores = runs.drop(columns=_LABELS)
    numeric = [name for name in scores if _is_numeric(scores[name])]
    groups = scores[numeric].astype(float).groupby([runs[name] for name in pair])
    counts = groups.size().reindex(planned.index, fill_value=0)
    columns = {"runs": counts, "planned": planned["planned"], "quick": manifest.quick}
    means, errors = (each.reindex(planned.index) for each in (groups.mean(), groups.sem()))
    for name in numeric:
        columns |= {name: means[name].to_numpy(), f"{name}_se": errors[name].to_numpy()}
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


def check_runs(folder: Path, manifest: Manifest, runs: pd.DataFrame) -> None:
    """Raise unless the rows of runs.csv are whole: none lost, and numbers where numbers belong."""
    path = folder / "runs.csv"
    for name in runs.columns.drop(["dataset", "method", "key"]):
        cells = runs[name].dropna().astype(str).replace({"True": "1", "False": "0"})
        is_number = pd.to_numeric(cells, errors="coerce").notna()
        if not is_number.all() and (is_number.any() or name in _LABELS):
            raise _damaged(
                path, f"{cells[~is_number].iloc[0]!r} stands among the numbers of {name}"
            )
    if not manifest.exported:
        return
    try:
        summary = read_export(folder / "summary.csv", required=["runs"])
    except PbpbenchError:  # Nothing else is read from that file, so it may be left out.
        return
    if _is_numeric(summary["runs"]) and summary["runs"].sum() != len(runs):
        counts = f"it has {len(runs)} runs, and summary.csv counts {summary['runs'].sum()}"
        raise _damaged(path, counts)
    for name in summary:
        if f"{name}_se" in summary and not (name in runs and _is_numeric(runs[name])):
            raise _damaged(path, f"it has no numbers for {name}")


def read_extra(folder: Path, manifest: Manifest, stem: str, columns: Sequence[str]) -> pd.DataFrame:
    """One of the CSV files that a protocol adds, which must have these columns."""
    path = folder / f"{stem}.csv"
    frame = read_export(path, required=columns)
    for name in set(columns) - {"dataset", "method"}:
        if len(frame) and not _is_numeric(frame[name]):
            raise _damaged(path, f"its column {name} holds more than numbers")
    if manifest.exported and len(frame) != manifest.extra_rows.get(stem, len(frame)):
        raise _damaged(path, f"it has {len(frame)} of {manifest.extra_rows[stem]} rows")
    return frame


def read_export(path: Path, required: Collection[str] = ()) -> pd.DataFrame:
    try:
        frame = read_csv(path)
        is_whole = path.read_bytes().endswith(b"\n")
    except (ValueError, FileNotFoundError, PbpbenchError) as error:
        raise _damaged(path) from error
    if not is_whole:
        raise _damaged(path, "it ends in the middle of a line")
    if lacking := [name for name in required if name not in frame]:
        raise _damaged(path, f"it has no column {lacking[0]}")
    return frame


def _damaged(path: Path, reason: str = "") -> PbpbenchError:
    fault = f"damaged: {reason}" if reason else "damaged or missing"
    remedy = f"`pbpbench run {path.parent.name}` writes it anew from the stored runs"
    return PbpbenchError(f"{path} is {fault}. {remedy}.")
