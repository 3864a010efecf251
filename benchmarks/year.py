"""Time and peak memory at Year's size, on a generated file of the same shape and format.

    python benchmarks/year.py FILE

FILE (about 450 MB) is generated if it does not exist. Its numbers are made up, so no score is
shown. Each stage runs in a fresh process, with a cache of its own that is removed afterwards.
"""

import hashlib
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from pbpbench.atomic import atomic_file
from pbpbench.data import standard_split
from pbpbench.data.catalogue.entries import Entry, find_entry
from pbpbench.data.loading import load_entry

MAX_GIGABYTES = 1.5
MAX_CACHED_SECONDS = 2.0


def generate(path: Path, year: Entry) -> None:
    """No header, commas, the year first, then inputs with five decimals."""
    random = np.random.default_rng(0)
    scales = np.geomspace(5, 500, year.inputs)
    weights = random.normal(size=year.inputs)
    with atomic_file(path) as file:
        for start in range(0, year.rows, 10_000):
            X = random.normal(size=(min(10_000, year.rows - start), year.inputs))
            y = np.clip(1998 + X @ weights + random.normal(0, 5, len(X)), 1922, 2011)
            formats = ["%d"] + ["%.5f"] * year.inputs
            np.savetxt(file, np.column_stack([y, X * scales]), fmt=formats, delimiter=",")


def with_hash_of(path: Path, year: Entry) -> Entry:
    """Year's own entry and reader, accepting the generated file."""
    assert year.original is not None
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    original = replace(year.original, sha256=sha256, bytes=path.stat().st_size)
    return replace(year, original=original, sources=())


def measure(entry: Entry, train: bool) -> tuple[float, float, float]:
    """Seconds by the clock and of CPU time, and this process's peak memory in GB."""
    start, cpu_start = time.perf_counter(), time.process_time()
    dataset = load_entry(entry, offline=True)
    if train:
        from pbpbench import PBPRegressor

        split = standard_split(dataset, 0)
        model = PBPRegressor((100,), max_epochs=1, safeguard=False, random_state=0)
        model.fit(split.X_train, split.y_train).predict(split.X_test, return_std=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, time.process_time() - cpu_start, gigabytes


@click.command(help=__doc__)
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
def main(path: Path) -> None:
    year = find_entry("year")
    if not path.exists():
        generate(path, year)
    entry = with_hash_of(path, year)
    assert entry.original is not None
    click.echo(
        f"{year.rows:,} x {year.inputs + 1} generated values, {entry.original.bytes:,} bytes"
    )

    def stage(name: str, *, train: bool = False, max_seconds: float = np.inf) -> bool:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, cpu, gigabytes = process.submit(measure, entry, train).result()
        met = gigabytes <= MAX_GIGABYTES and seconds <= max_seconds
        figures = f"{seconds:7.1f} s{cpu:7.1f} s of CPU{gigabytes:7.2f} GB"
        click.echo(f"{name:32}{figures}{'' if met else '  over target'}")
        return met

    with TemporaryDirectory() as cache:
        os.environ["PBPBENCH_CACHE"] = cache
        link = Path(cache, year.name, entry.original.file)
        link.parent.mkdir()
        link.symlink_to(path.resolve())
        met = stage("check, parse and store")
        link.unlink()  # From here on, parsing again would fail.
        met &= stage("load from the cache", max_seconds=MAX_CACHED_SECONDS)
        met &= stage("load, split, 1 epoch, predict", train=True)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
