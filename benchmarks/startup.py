"""How long a new process waits before it is useful."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.timing import best_seconds, print_table

_FIRST_FIT = """
import time, numba, numpy, sklearn.base
X = numpy.random.default_rng(0).random((100, 3))
start = time.perf_counter()
from pbpbench import PBPRegressor
PBPRegressor().fit(X, X[:, 0])
print(time.perf_counter() - start)
"""


def main() -> None:
    command = [sys.executable, "-m", "pbpbench", "--help"]
    helping = best_seconds({"help": lambda: subprocess.check_output(command)}, rounds=10)["help"]
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        compiling, *later = (
            float(subprocess.check_output([sys.executable, "-c", _FIRST_FIT], env=environment))
            for _ in range(6)
        )
    print_table(
        "Start-up; fits are timed from after the import of numba and scikit-learn",
        ["", "seconds"],
        [
            ["`pbpbench --help`", f"{helping:.2f}"],
            ["First fit after installing", f"{compiling:.1f}"],
            ["First fit of a later process", f"{min(later):.2f}"],
        ],
    )
