"""The dense algebra of a cycle, in place and without the GIL.

`scipy.linalg` holds the GIL through these routines, so fits in several threads would take turns.
The same routines, as SciPy exports them for Cython, are called here through ctypes, which
releases it. Matrices are float64 in Fortran order, and only lower triangles are used.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from pbpbench.models import Array

_SMALL_TRIANGLE = 24

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _routine(module: ModuleType, name: str) -> Callable[..., None]:
    capsule = module.__pyx_capi__[name]
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, _capsule_name(capsule)))


def integer_type(signature: bytes) -> type[ctypes.c_int] | type[ctypes.c_int64]:
    """The integers of dpotrf's C signature. SciPy can be built on a BLAS whose are 64 bits wide."""
    size = signature.split(b",")[1]
    return ctypes.c_int if size.split() == [b"int", b"*"] else ctypes.c_int64


_Integer = integer_type(_capsule_name(vars(cython_lapack)["__pyx_capi__"]["dpotrf"]))
_dsyrk = _routine(cython_blas, "dsyrk")
_dtrmm = _routine(cython_blas, "dtrmm")
_dtrsv = _routine(cython_blas, "dtrsv")
_dpotrf = _routine(cython_lapack, "dpotrf")
_dtrtri = _routine(cython_lapack, "dtrtri")


def _int(value: int) -> Any:
    return ctypes.byref(_Integer(value))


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
        # To BLAS, a block in C order is its own transpose.
        transpose, stored = (b"T", block) if block.flags.f_contiguous else (b"N", block.T)
        self._arguments = transpose, n, rows, _real(1), *_matrix(stored), _real(1), *_matrix(total)

    def __call__(self) -> None:
        _dsyrk(b"L", *self._arguments)


def _inversion_steps(factor: Array) -> list[Callable[[], None]]:
    if len(factor) <= _SMALL_TRIANGLE:
        return [partial(_dtrtri, b"L", b"N", _int(len(factor)), *_matrix(factor), _int(0))]
    # By halves, the work goes to trmm, which OpenBLAS runs several times as fast as its trtri.
    half = len(factor) // 16 * 8  # Its kernels are quickest on multiples of 8.
    top, corner, bottom = factor[:half, :half], factor[half:, :half], factor[half:, half:]
    options, target = (b"L", b"N", b"N", _int(len(corner)), _int(half)), _matrix(corner)
    return [
        *_inversion_steps(top),
        *_inversion_steps(bottom),
        partial(_dtrmm, b"R", *options, _real(1), *_matrix(top), *target),
        partial(_dtrmm, b"L", *options, _real(-1), *_matrix(bottom), *target),
    ]


def times_transposed_triangle(block: Array, triangle: Array) -> None:
    """Replace block (rows, n) by block triangleᵀ."""
    shape = map(_int, block.shape)
    _dtrmm(b"R", b"L", b"T", b"N", *shape, _real(1), *_matrix(triangle), *_matrix(block))


class ShiftedGram:
    """β G + diag(shift), by its Cholesky factor L. Arguments cost time, so they are made once."""

    def __init__(self, gram: Array, size: int) -> None:
        """G is the first `size` rows and columns of whatever lower triangle `gram` holds."""
        self._gram = gram
        # Of the gram's own shape, because NumPy is several times slower to scale a strided part.
        self._scaled_gram = np.empty_like(gram)
        self._factor = self._scaled_gram[:size, :size]
        self._diagonal = np.einsum("ii->i", self._factor)
        self._status, self._vector = _Integer(), np.empty(size)
        factor = _int(size), *_matrix(self._factor)
        vector = ctypes.c_void_p(self._vector.ctypes.data), _int(1)
        self._factorise = partial(_dpotrf, b"L", *factor, ctypes.byref(self._status))
        self._solution = [
            partial(_dtrsv, b"L", transpose, b"N", *factor, *vector) for transpose in (b"N", b"T")
        ]
        self._inversion = _inversion_steps(self._factor)

    def factorise(self, beta: float, shift: Array | float) -> bool:
        """False if rounding leaves the matrix singular."""
        np.multiply(self._gram, beta, out=self._scaled_gram)
        self._diagonal += shift
        self._factorise()
        return self._status.value == 0

    def solve(self, vector: Array) -> Array:
        """(L Lᵀ)⁻¹ vector, after `factorise`."""
        self._vector[:] = vector
        for step in self._solution:
            step()
        return self._vector.copy()

    def invert(self, beta: float, shift: Array | float) -> tuple[Array, float]:
        """L⁻¹ and ln det L Lᵀ. The next call overwrites L⁻¹."""
        # Where rounding in β G swamps the shift, take the nearest matrix that is positive definite.
        jitter = 0.0
        while not self.factorise(beta, shift + jitter):
            largest = self._gram.diagonal()[: len(self._factor)].max()
            jitter = max(10 * jitter, np.finfo(float).eps * beta * largest)
        log_determinant = 2 * np.log(self._diagonal).sum()
        for step in self._inversion:
            step()
        return self._factor, float(log_determinant)
