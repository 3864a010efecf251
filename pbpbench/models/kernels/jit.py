"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from pbpbench.models.kernels.processor import CPU_FEATURES, CPU_NAME, VECTOR_BYTES
from pbpbench.waiting import waiting

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",  # Division by zero gives inf, for the guards to catch, and no branch.
    "fastmath": {"contract"},  # Fused multiply-adds only: "nnan" and "ninf" would drop the guards.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Kernels allocate nothing, so views need no atomic reference counts.
}

_MODELS = Path(__file__).parents[1]
_SOURCES = (
    "kernels/*.py",
    "lm/network.py",
    "committee/members/growing.py",
    "pbp/compiled/*.py",
    "pbp/likelihoods.py",
)
"""An edit to any of these compiles every kernel again. numba itself watches a kernel's own file."""
_CODE = b"".join(path.read_bytes() for files in _SOURCES for path in sorted(_MODELS.glob(files)))
_TARGET = f"{numba.__version__} {CPU_NAME} {CPU_FEATURES}".encode()
_DIGEST = hashlib.sha256(_TARGET + _CODE).hexdigest()[:12]


class _OptionalCache(FunctionCache):
    """numba's cache on disk, whose faults cost a compilation and nothing more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The public method first spends half a second on what only a compilation needs.
            compiled = self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            with suppress(OSError):
                self.flush()
            return None
        # numba writes its index first, so after a failed save that can name another's code.
        return compiled if compiled and compiled.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def inlined(function: Function) -> Function:
    """A building block, compiled into each kernel that calls it."""
    compile_ = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, compile_(function))


def kernel(function: Function) -> Function:
    """An entry point from Python: it releases the GIL, and is cached on disk where that can be."""
    # numba names the cache's files by this name alone. It watches only the function's own source,
    # not its helpers', and would let processors that share a folder share those files.
    function.__qualname__ += f"_{VECTOR_BYTES}_{_DIGEST}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    saying_so = waiting("Compiling for this processor, which is done once")
    dispatcher._compiler.compile = saying_so(dispatcher._compiler.compile)
    with suppress(RuntimeError):  # Neither the installation nor the home folder is writable.
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)
