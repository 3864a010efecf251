"""Time and peak memory at one and ten times the rows, up to the size of Year."""

from functools import partial

from benchmarks.shapes import label, made_up
from benchmarks.timing import best_seconds, peak_megabytes, print_table
from pbpbench import PBPRegressor

_CASES = (
    ((13, 50), 51_534),
    ((9, 100), 51_534),
    ((90, 100), 51_534),
    ((512, 50), 9000),
    ((13, 50, 50), 51_534),
)


def main() -> None:
    print_table(
        "A fit of one epoch in float64; memory is what the fit allocates, beside the caller's data",
        ["shape", "rows", "seconds", "at 10x rows", "ratio", "peak MB", "at 10x rows"],
        (_measure(shape, rows) for shape, rows in _CASES),
    )


def _measure(shape: tuple[int, ...], rows: int) -> list[object]:
    model = PBPRegressor(shape[1:], max_epochs=1, safeguard=False, random_state=0)
    fits = {times: partial(model.fit, *made_up(times * rows, shape[0])) for times in (1, 10)}
    seconds = best_seconds(fits, rounds=3)
    timings = f"{seconds[1]:.2f}", f"{seconds[10]:.2f}", f"{seconds[10] / seconds[1]:.1f}x"
    return [label(shape), rows, *timings, *(f"{peak_megabytes(fit):.0f}" for fit in fits.values())]
