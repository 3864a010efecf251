"""Calls the PBP authors' C program, given as a shared library."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.ctypeslib import ndpointer

from pbpbench.models import Array

_DOUBLES, _INTS = ndpointer(np.float64, flags="C"), ndpointer(np.intc, flags="C")


class PeerNetwork:
    def __init__(self, library: Path, sizes: tuple[int, ...]) -> None:
        self._library = c = ctypes.CDLL(str(library.resolve()))
        number, network = ctypes.c_int, ctypes.c_void_p
        c.init_network.argtypes = [_INTS, number, number, _DOUBLES]
        c.init_network.restype = network
        c.one_learning_epoch.argtypes = [network, _DOUBLES, _DOUBLES, number, number, _INTS]
        weights = sum((inputs + 1) * units for inputs, units in pairwise(sizes))
        start = np.random.default_rng(0).standard_normal(weights)
        hidden = np.array(sizes[1:-1], np.intc)
        self._network = c.init_network(hidden, len(hidden), sizes[0], start)

    def epoch(self, X: Array, y: Array, order: Array) -> None:
        """One pass over the rows, then the prior's refinement."""
        with _silenced():
            self._library.one_learning_epoch(self._network, X, y, *X.shape, order.astype(np.intc))


@contextmanager
def _silenced() -> Iterator[None]:
    """The program prints a dot for each thousand rows."""
    sys.stdout.flush()
    saved = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
