"""Where the time of a whole fit goes."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from benchmarks.shapes import label, made_up
from benchmarks.timing import best_seconds, print_table
from pbpbench import PBPRegressor
from pbpbench.models.pbp.compiled.engine import CompiledEngine

_CASES = (((13, 50), 455), ((9, 100), 41_157), ((512, 50), 17_032))  # Boston, protein, malaria.
_STAGES = {"learn": "updates", "refine_prior": "refinement", "predict": "validation"}


def main() -> None:
    print_table(
        "A fit of 20 epochs with a validation pass after each, in float64",
        ["shape", "rows", "seconds", *_STAGES.values(), "other", "prediction, µs a row"],
        [_profile(shape, rows) for shape, rows in _CASES],
    )


def _profile(shape: tuple[int, ...], rows: int) -> list[object]:
    X, y = made_up(rows, shape[0])
    model = PBPRegressor(shape[1:], max_epochs=20, stopping="patience", stopping_window=20)
    jobs = {"fit": lambda: model.fit(X, y), "predict": lambda: model.predict(X, return_std=True)}
    seconds = best_seconds(jobs, rounds=2)
    spent: dict[str, float] = defaultdict(float)

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return call

    with ExitStack() as stack:
        for name in _STAGES:
            method = timed(name, getattr(CompiledEngine, name))
            stack.enter_context(patch.object(CompiledEngine, name, method))
        timed("fit", model.fit)(X, y)
    shares = [spent[stage] / spent["fit"] for stage in _STAGES]
    return [
        label(shape),
        rows,
        f"{seconds['fit']:.3g}",
        *(f"{share:.0%}" for share in (*shares, 1 - sum(shares))),
        f"{seconds['predict'] / rows * 1e6:.2g}",
    ]
