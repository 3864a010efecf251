"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",  # Division by zero gives inf, for the guards to catch, and no branch.
    "fastmath": {"contract"},  # Fused multiply-adds only: "nnan" and "ninf" would drop the guards.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Kernels allocate nothing, so views need no atomic reference counts.
}

_PACKAGE = Path(__file__).parent
_SOURCES = [*sorted(_PACKAGE.glob("*.py")), _PACKAGE.parent / "likelihoods.py"]
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]


def inlined(function: Function) -> Function:
    """A building block, compiled into each kernel that calls it."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """An entry point from Python: it releases the GIL, and is cached on disk where that can be."""
    # numba names a cache by this name and watches only the function's own file, not its helpers'.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return cast(Function, njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))
