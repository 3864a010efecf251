"""What the safeguard adds to the time of a default PBP fit, and of its predictions."""

from functools import partial

from threadpoolctl import threadpool_limits

from benchmarks.shapes import made_up
from benchmarks.timing import best_seconds, print_table
from pbpbench import PBPRegressor

TABLES = ((100, 13), (1000, 13), (4000, 3), (4000, 13), (4000, 90), (4000, 200), (40_000, 13))


def main() -> None:
    with threadpool_limits(1):
        rows = [_measure(*table) for table in TABLES]
    header = ["rows x inputs", "fit, s", "with", "ratio", "prediction, µs a row", "with"]
    print_table("PBP with its defaults, without the safeguard and with it", header, rows)


def _measure(rows: int, inputs: int) -> list[str]:
    X, y = made_up(rows, inputs)
    models = {each: PBPRegressor(safeguard=each, random_state=0) for each in (False, True)}
    fits = best_seconds({key: partial(m.fit, X, y) for key, m in models.items()}, rounds=7)
    calls = best_seconds({key: partial(m.predict, X, True) for key, m in models.items()}, rounds=7)
    return [
        f"{rows:,} x {inputs}",
        *(f"{seconds:.3g}" for seconds in fits.values()),
        f"{fits[True] / fits[False]:.2f}",
        *(f"{seconds / rows * 1e6:.2g}" for seconds in calls.values()),
    ]
