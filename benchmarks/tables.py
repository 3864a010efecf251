"""`python -m benchmarks.tables` measures how tables are read, and how `predict` streams them."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.io import savemat

from benchmarks.timing import print_table

# The peak comes from /proc, since a child's `ru_maxrss` starts at its parent's.
_MEASURE = """
import re, time
import pbpbench.data.tables
from pbpbench import load_dataset
from pbpbench.cli import main
start = time.process_time()
{}
seconds = time.process_time() - start
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _measure(statement: str, folder: Path) -> tuple[str, str]:
    program = [sys.executable, "-c", _MEASURE.format(statement)]
    result = subprocess.run(program, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    seconds, kibibytes = map(float, result.stdout.split()[-2:])
    return f"{seconds:.1f} s", f"{kibibytes * 1024 / 1e9:.2f} GB"


def _table(n_rows: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(0, 100, (n_rows, 10)).round(4)
    return pd.DataFrame(values).add_prefix("c")


def _write_formats(folder: Path) -> None:
    table = _table(100_000)
    table.to_csv(folder / "points.csv", index=False)
    table.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",")
    attributes = "".join(f"@attribute {name} real\n" for name in table)
    rows = table.to_csv(index=False, header=False)
    (folder / "table.arff").write_text(f"@relation table\n{attributes}@data\n{rows}")
    table.to_excel(folder / "table.xlsx", index=False)
    table.to_parquet(folder / "table.parquet")
    savemat(folder / "table.mat", {"table": table.to_numpy()})


def main() -> None:
    with TemporaryDirectory() as name:
        _write_formats(folder := Path(name))
        files = sorted(path.name for path in folder.iterdir())
        rows = [(file, *_measure(f"load_dataset({file!r})", folder)) for file in files]
        print_table("Reading 100,000 rows of 10 numbers", ["File", "CPU", "Peak memory"], rows)

        command = "main({!r}.split(), standalone_mode=False)"
        _table(200).to_csv(folder / "few.csv", index=False)
        _measure(command.format("fit few.csv --target c0 --model pbp"), folder)
        rows = []
        for n_rows in 100_000, 1_000_000:
            _table(n_rows).to_csv(folder / "new.csv", index=False)
            cost = _measure(command.format("predict model.npz new.csv"), folder)
            rows.append((f"predict, {n_rows:,} rows", *cost))
        _table(900_000).to_csv(folder / "new.csv", index=False)
        rows.append(("read 900,000 rows", *_measure("load_dataset('new.csv')", folder)))
        print_table("CSV files of 10 numbers a row", ["Task", "CPU", "Peak memory"], rows)


if __name__ == "__main__":
    main()
