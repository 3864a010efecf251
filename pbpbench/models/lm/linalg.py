"""The dense algebra of a cycle, in place and without the GIL.

`scipy.linalg` holds the GIL through these routines, so fits in several threads would take turns.
The same routines, as SciPy exports them for Cython, are called here through ctypes, which
releases it. Matrices are float64 in Fortran order, and only lower triangles are used.
"""

import ctypes
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from pbpbench.models import Array

_SMALL_TRIANGLE = 80

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _routine(module: ModuleType, name: str) -> Callable[..., None]:
    capsule = module.__pyx_capi__[name]
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, _capsule_name(capsule)))


_dsyrk = _routine(cython_blas, "dsyrk")
_dtrmm = _routine(cython_blas, "dtrmm")
_dtrsv = _routine(cython_blas, "dtrsv")
_dpotrf = _routine(cython_lapack, "dpotrf")
_dtrtri = _routine(cython_lapack, "dtrtri")


def _int(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


def _real(value: float) -> Any:
    return ctypes.byref(ctypes.c_double(value))


def _matrix(array: Array) -> tuple[Any, Any]:
    """The address and the leading dimension, as BLAS takes a matrix."""
    rows, columns = array.shape
    if array.dtype != np.float64 or (rows > 1 and array.strides[0] != array.itemsize):
        raise TypeError("BLAS needs float64 in Fortran order.")
    leading = array.strides[1] // array.itemsize if columns > 1 else rows
    return ctypes.c_void_p(array.ctypes.data), _int(leading)


class GramAdder:
    """Each call does total (n, n) += blockᵀ block, with what the block (rows, n) then holds."""

    def __init__(self, total: Array, block: Array) -> None:
        self._arrays = total, block  # Keeps the addresses valid.
        rows, n = map(_int, block.shape)
        self._arguments = n, rows, _real(1), *_matrix(block), _real(1), *_matrix(total)

    def __call__(self) -> None:
        _dsyrk(b"L", b"T", *self._arguments)


def cholesky(matrix: Array) -> bool:
    """Replace `matrix` by L, where L Lᵀ = matrix. False if it is not positive definite."""
    status = ctypes.c_int()
    _dpotrf(b"L", _int(len(matrix)), *_matrix(matrix), ctypes.byref(status))
    return status.value == 0


def solve(factor: Array, vector: Array) -> Array:
    """(L Lᵀ)⁻¹ vector."""
    solution = np.array(vector, dtype=np.float64)
    address = ctypes.c_void_p(solution.ctypes.data)
    for transpose in b"N", b"T":
        _dtrsv(b"L", transpose, b"N", _int(len(factor)), *_matrix(factor), address, _int(1))
    return solution


def invert_triangle(factor: Array) -> None:
    """Replace L by L⁻¹."""
    if len(factor) <= _SMALL_TRIANGLE:
        _dtrtri(b"L", b"N", _int(len(factor)), *_matrix(factor), _int(0))
        return
    # By halves, the work goes to trmm, which OpenBLAS runs several times as fast as its trtri.
    half = len(factor) // 2
    top, corner, bottom = factor[:half, :half], factor[half:, :half], factor[half:, half:]
    invert_triangle(top)
    invert_triangle(bottom)
    shape = _int(len(corner)), _int(half)
    _dtrmm(b"R", b"L", b"N", b"N", *shape, _real(1), *_matrix(top), *_matrix(corner))
    _dtrmm(b"L", b"L", b"N", b"N", *shape, _real(-1), *_matrix(bottom), *_matrix(corner))


def times_transposed_triangle(block: Array, triangle: Array) -> None:
    """Replace block (rows, n) by block triangleᵀ."""
    shape = map(_int, block.shape)
    _dtrmm(b"R", b"L", b"T", b"N", *shape, _real(1), *_matrix(triangle), *_matrix(block))
