"""Whole PBP fits on many rows: two workers against one, and batches against single rows."""

from functools import partial

from benchmarks.shapes import SHAPES, made_up, print_ratios
from benchmarks.timing import best_seconds
from pbpbench import PBPRegressor

ROWS, EPOCHS = 50_000, 4


def main() -> None:
    jobs = {}
    for shape in SHAPES:
        X, y = made_up(ROWS, shape[0])
        model = partial(PBPRegressor, shape[1:], max_epochs=EPOCHS, safeguard=False, random_state=0)
        for size, workers in (1, 1), (1, 2), (16, 1), (16, 2):
            fit = model(batch_size=size, n_workers=workers).fit
            jobs[shape, f"{size}/{workers}"] = partial(fit, X, y)
    print_ratios(
        f"Speed-ups of whole fits of {ROWS} rows and {EPOCHS} epochs, in float64",
        best_seconds(jobs, rounds=2),
        {
            "batch 16 over batch 1": ("1/1", "16/1"),
            "two workers over one, batch 1": ("1/1", "1/2"),
            "batch 16": ("16/1", "16/2"),
        },
    )
