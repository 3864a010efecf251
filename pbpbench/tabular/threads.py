"""Using every core, for work that spends its time outside the interpreter."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)


def in_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    with _libraries().limit(limits=1):  # Or each thread would start as many again in BLAS.
        return Parallel(n_jobs=-1, prefer="threads")(map(delayed(work), tasks))
