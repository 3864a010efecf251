"""How sharp `pbpbench check` is: it runs on copies of the package, each with one small fault."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import show

ROOT = Path(__file__).parents[1]
_PBP, _CLASSES = "early-stopping --datasets yacht", "classification --datasets breast-cancer"
_LM = "alpha-surface"
# The fault, what is checked, and the edit: a file, a text in it, and what takes its place.
FAULTS = [
    ("PBP learns from 5% of its rows", _PBP, "models/pbp/training.py", "(rows)\n", "(rows[::20])\n"),
    ("PBP skips one row an epoch", _PBP, "models/pbp/training.py", "(rows)\n", "(rows)[1:]\n"),
    ("PBP's variances start at 1.21", _PBP, "models/pbp/posterior.py", "= 1.2\n", "= 1.21\n"),
    ("The prior is refined one epoch late", _PBP, "models/pbp/training.py", ">= refine_", "> refine_"),
    ("GL's threshold is 1.1", _PBP, "experiments/benatan/common.py", '": 1.0,', '": 1.1,'),
    ("Patience waits one epoch more", _PBP, "models/pbp/stopping.py", ">= self.window", "> self.window"),
    ("PQ's progress is per cent", _PBP, "models/pbp/stopping.py", "log(1000)", "log(100)"),
    ("The log density takes π as 3.14", _PBP, "evaluation/scores.py", "2 * math.pi", "2 * 3.14"),
    ("Precision is weighted by class", _CLASSES, "evaluation/scores.py", '"macro"', '"weighted"'),
    ("LM's μ starts at 0.006", _LM, "models/lm/descent.py", "0.005", "0.006"),
    ("LM stops one cycle late", _LM, "models/lm/training.py", "= 3, 1e-2", "= 4, 1e-2"),
    ("LM's β counts one row too few", _LM, "models/lm/evidence.py", "- self.gamma,", "- self.gamma - 1,"),
]  # fmt: skip


def main() -> None:
    rows = []
    for fault, scope, file, right, wrong in [("None", _PBP, "errors.py", "", ""), *FAULTS]:
        with tempfile.TemporaryDirectory() as folder:
            source = shutil.copytree(ROOT / "pbpbench", Path(folder, "pbpbench")) / file
            shutil.copy(ROOT / "datasets.yaml", folder)
            text = source.read_text(encoding="utf-8")
            assert right in text, f"{file} no longer has {right!r}"
            source.write_text(text.replace(right, wrong, 1), encoding="utf-8")
            against = ["--against", str(ROOT / "results/reference")]
            command = [sys.executable, "-m", "pbpbench", "check", *scope.split(), *against]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert "failed" not in done.stdout, done.stdout  # A crash would be too easy to notice.
        moved = re.search(r"MOVED in (\d+ of \d+)", done.stdout)
        rows.append([fault, scope.split()[0], moved[1] if moved else "none", done.returncode])
    show("Deliberate faults", ["Fault", "Protocol", "Runs that moved", "Exit status"], rows)
