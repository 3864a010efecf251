"""How long a new process waits before it is useful."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import best_seconds, print_table

_PROGRAM = """
import time, numba, numpy, sklearn.base
X = numpy.random.default_rng(0).random((100, 3))
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
_FIT = "from pbpbench import PBPRegressor; PBPRegressor().fit(X, X[:, 0])"
_TRIVIAL = "numba.njit(cache=True)(lambda x: x + 1)(1)"


def main() -> None:
    command = [sys.executable, "-m", "pbpbench", "--help"]
    helping = best_seconds({"help": lambda: subprocess.check_output(command)}, rounds=10)["help"]
    (compiling, fitting), (_, floor) = _first_and_later(_FIT), _first_and_later(_TRIVIAL)
    print_table(
        "Start-up; fits are timed from after the import of numba and scikit-learn",
        ["", "seconds"],
        [
            ["`pbpbench --help`", f"{helping:.2f}"],
            ["First fit after installing", f"{compiling:.1f}"],
            ["First fit of a later process", f"{fitting:.2f}"],
            ["First call of a cached `x + 1`, for comparison", f"{floor:.2f}"],
        ],
    )


def _first_and_later(statement: str) -> tuple[float, float]:
    """Its seconds in a new process, with an empty kernel cache and with a filled one."""
    with TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        script.write_text(_PROGRAM.format(statement))
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        first, *later = (
            float(subprocess.check_output([sys.executable, script], env=environment))
            for _ in range(5)
        )
    return first, min(later)
