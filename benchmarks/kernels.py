"""Whole PBP fits, in time a row: our engines, the authors' C program, and batches."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.peak import peak_flops
from benchmarks.peer import PeerNetwork
from benchmarks.shapes import COMMITTEE_MEMBER, SHAPES, Shape, label, made_up, print_ratios
from benchmarks.timing import best_seconds, print_table
from pbpbench import PBPRegressor

DTYPES = ("float64", "float32")
ROWS, EPOCHS = 4000, 40
NUMPY_ROWS = 200
BATCHES = (4, 16)


def main(peer: Path | None) -> None:
    shapes = (*SHAPES, COMMITTEE_MEMBER)
    jobs = {(shape, name): job for shape in shapes for name, job in _jobs(shape, peer).items()}
    seconds = best_seconds({key: job for key, (job, _) in jobs.items()}, rounds=5)
    times = {key: seconds[key] * 1e6 / rows for key, (_, rows) in jobs.items()}

    names = [*(["C"] if peer else []), *DTYPES, "NumPy"]
    print_table(
        f"Microseconds a row at batch size 1, over a whole fit of {ROWS} rows and {EPOCHS} epochs",
        ["shape", *names],
        [[label(shape), *(f"{times[shape, name]:.3g}" for name in names)] for shape in shapes],
    )
    if peer:
        print_ratios("Speed-up over the C program", times, {d: ("C", d) for d in DTYPES})
    batches = {f"{d}/{size}": (d, f"{d}/{size}") for size in BATCHES for d in DTYPES}
    print_ratios("Speed-up of batches over single rows", times, batches)

    peaks = {dtype: peak_flops(dtype) for dtype in DTYPES}
    print_table(
        "Share of the core's measured peak, "
        + " and ".join(f"{peak / 1e9:.0f} GFLOP/s in {dtype}" for dtype, peak in peaks.items()),
        ["shape", *DTYPES],
        [
            [label(s), *(f"{_flops(s) * 1e6 / times[s, d] / peaks[d]:.0%}" for d in DTYPES)]
            for s in shapes
        ],
    )


def _jobs(shape: Shape, peer: Path | None) -> dict[str, tuple[Callable[[], object], int]]:
    """Each job, with the rows that it takes in."""
    X, y = made_up(ROWS, shape[0])
    model = partial(PBPRegressor, shape[1:], max_epochs=EPOCHS, safeguard=False, random_state=0)
    reference = model(engine="numpy").partial_fit
    jobs: dict[str, tuple[Callable[[], object], int]] = {
        "NumPy": (partial(reference, X[:NUMPY_ROWS], y[:NUMPY_ROWS]), NUMPY_ROWS)
    }
    if peer:
        # Its best epoch stands for all of them, and it is charged nothing for scaling the data.
        order = np.random.default_rng(0).permutation(ROWS)
        jobs["C"] = partial(PeerNetwork(peer, (*shape, 1)).epoch, X, y, order), ROWS
    for dtype in DTYPES:
        for name, size in (dtype, 1), *((f"{dtype}/{size}", size) for size in BATCHES):
            jobs[name] = partial(model(dtype=dtype, batch_size=size).fit, X, y), ROWS * EPOCHS
    return jobs


def _flops(shape: Shape) -> int:
    """The formulas' arithmetic on real weights for one row: no guards, padding or ReLUs."""
    first, *inner = ((inputs + 1) * units for inputs, units in pairwise((*shape, 1)))
    return 10 * first + 25 * sum(inner)
