"""Where the time of a whole fit goes."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from benchmarks.shapes import Shape, label, made_up
from benchmarks.timing import best_seconds, print_table
from pbpbench import PBPRegressor
from pbpbench.models import Array
from pbpbench.models.pbp.compiled.engine import CompiledEngine

# Shape, rows and timed rounds, at the sizes of boston, protein and malaria.
_CASES = (((13, 50), 455, 200), ((9, 100), 41_157, 2), ((512, 50), 17_032, 1))
_STAGES = {"learn": "updates", "refine_prior": "refinement", "predict": "validation"}
_EXTRAS = ("outside the updates, ms", "prediction, µs a row", "partial_fit of a row, µs")


def main() -> None:
    print_table(
        "A fit of 20 epochs with a validation pass after each, in float64",
        ["shape", "rows", "seconds", *_STAGES.values(), "other", *_EXTRAS],
        [_profile(*case) for case in _CASES],
    )


def _profile(shape: Shape, rows: int, rounds: int) -> list[object]:
    X, y = made_up(rows, shape[0])
    model = PBPRegressor(
        shape[1:],
        max_epochs=20,
        stopping="patience",
        stopping_window=20,
        safeguard=False,
        random_state=0,
    )
    runs = [_seconds_by_stage(model, X, y) for _ in range(rounds + 1)]
    spent = min(runs, key=lambda run: run["fit"])
    shares = [spent[stage] / spent["fit"] for stage in _STAGES]
    calls = {
        "predict": lambda: model.predict(X, return_std=True),
        "partial_fit": lambda: [model.partial_fit(X[i : i + 1], y[i : i + 1]) for i in range(100)],
    }
    seconds = best_seconds(calls, rounds=10)
    return [
        label(shape),
        rows,
        f"{spent['fit']:.3g}",
        *(f"{share:.0%}" for share in (*shares, 1 - sum(shares))),
        f"{(spent['fit'] - spent['learn']) * 1e3:.3g}",
        f"{seconds['predict'] / rows * 1e6:.2g}",
        f"{seconds['partial_fit'] / 100 * 1e6:.0f}",
    ]


def _seconds_by_stage(model: PBPRegressor, X: Array, y: Array) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return call

    stages: dict[str, Any] = {name: timed(name, getattr(CompiledEngine, name)) for name in _STAGES}
    with patch.multiple(CompiledEngine, **stages):
        timed("fit", model.fit)(X, y)
    return spent
