"""Time and peak memory at one and ten times the rows, up to the size of Year."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.shapes import label, made_up
from benchmarks.timing import best_seconds, print_table
from pbpbench import PBPRegressor

_CASES = (
    ((13, 50), 51_534),
    ((9, 100), 51_534),
    ((90, 100), 51_534),
    ((512, 50), 9000),
    ((13, 50, 50), 51_534),
)


def main() -> None:
    table = []
    # A process for each fit, since peak memory never falls.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for shape, rows in _CASES:
            (t1, m1), (t10, m10) = pool.map(_measure, [shape] * 2, [rows, 10 * rows])
            times = f"{t1:.3g}", f"{t10:.3g}", f"{t10 / t1:.1f}x"
            table.append([label(shape), rows, *times, f"{m1:.0f}", f"{m10:.0f}"])
    print_table(
        "A fit of one epoch in float64; memory is the whole process's, with the caller's data",
        ["shape", "rows", "seconds", "at 10x rows", "ratio", "peak MB", "at 10x rows"],
        table,
    )


def _measure(shape: tuple[int, ...], rows: int) -> tuple[float, float]:
    X, y = made_up(rows, shape[0])
    model = PBPRegressor(shape[1:], max_epochs=1)
    seconds = best_seconds({"fit": lambda: model.fit(X, y)}, rounds=3)["fit"]
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
