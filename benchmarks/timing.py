"""Timing and printing, for all the benchmarks."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")


def best_seconds(jobs: Mapping[Key, Callable[[], object]], rounds: int) -> dict[Key, float]:
    """Each job's least wall time. They take turns, so that a slow spell hits all alike."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds + 1):  # The first round warms up, and is never the best.
        for key, job in jobs.items():
            start = time.perf_counter()
            job()
            best[key] = min(best[key], time.perf_counter() - start)
    return best


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for docs/performance.md."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
