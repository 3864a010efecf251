"""A SIMD vector type for numba, so that the kernels can be written as plain formulas.

Left to itself, LLVM vectorises only the innermost loop, at half of AVX-512's width, and keeps sums
in memory. These are LLVM's portable vector operations, which it lowers for x86 and Arm alike.
Arithmetic mixes vectors and scalars; a scalar takes the vector's precision.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Vector = Any
"""In annotations, a value of `VectorType`."""

_IS_X86 = binding.get_process_triple().startswith("x86_64")
_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten() if _IS_X86 else ""

# One register with AVX-512 or AVX2, two with NEON: sixteen or more vectors fit on each.
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32

_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype} x {self.lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The address of `array[index]`, where `index` is a tuple, completed with zeros."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    index += [context.get_constant(types.intp, 0)] * (kinds[0].ndim - len(index))
    return cgutils.get_item_pointer(context, builder, kinds[0], array, index)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if kind == vector:
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, vector.dtype), _INT32(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, vector.lanes)(None))


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    """Call LLVM's `name` for the vector type of the arguments."""
    kind = arguments[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Type an operation whose operands are vectors, or scalars to be broadcast."""

    def typer(*kinds: Any) -> Any:
        vector = next(kind for kind in kinds if isinstance(kind, VectorType))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_broadcast(context, builder, *pair, vector) for pair in pairs))

        return vector(*kinds), generate

    return typer


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: _lanewise(emit)(a))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _lanewise(emit)(a, b))


def _overload_arithmetic(operators: tuple[Any, Any], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    def implementation(a, b):  # type: ignore[no-untyped-def]  # numba compares the signatures.
        if isinstance(a, VectorType) or isinstance(b, VectorType):
            return lambda a, b: apply(a, b)
        return None

    for function in operators:
        overload(function, jit_options={"forceinline": True})(implementation)


_overload_arithmetic((operator.add, operator.iadd), "fadd")
_overload_arithmetic((operator.sub, operator.isub), "fsub")
_overload_arithmetic((operator.mul, operator.imul), "fmul")
_overload_arithmetic((operator.truediv, operator.itruediv), "fdiv")

sqrt = _unary(lambda builder, a: _call(builder, "sqrt", a))
absolute = _unary(lambda builder, a: _call(builder, "fabs", a))
nearest_integer = _unary(lambda builder, a: _call(builder, "rint", a))
# Both keep a NaN in `a`, so that it reaches the guards.
at_least = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
at_most = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))


@intrinsic
def if_above(_: Any, a: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if a > bound else otherwise`."""

    def emit(builder: Any, a: Any, bound: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, bound), then, otherwise)

    return _lanewise(emit)(a, bound, then, otherwise)


@intrinsic
def power_of_two(_: Any, k: Any) -> Any:
    """2 ** k for whole k in the normal range, built from its bits."""
    info = np.finfo(k.dtype.name)

    def emit(builder: Any, exponent: Any) -> Any:
        integers = ir.VectorType(ir.IntType(info.bits), k.lanes)
        # Adding 2 ** mantissa leaves the biased exponent in the low bits.
        magic = exponent.type([2.0**info.nmant + info.maxexp - 1] * k.lanes)
        bits = builder.bitcast(builder.fadd(exponent, magic), integers)
        return builder.bitcast(builder.shl(bits, integers([info.nmant] * k.lanes)), exponent.type)

    return _lanewise(emit)(k)


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[i] x**i for a vector or a scalar, by Estrin's scheme.

    Its chain of dependent operations is log n long, where that of Horner's is n.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        power, terms = values[0], cgutils.unpack_tuple(builder, values[1])
        if isinstance(x, VectorType):
            terms = [_broadcast(context, builder, term, coefficients.dtype, x) for term in terms]
        while len(terms) > 1:
            paired = [
                builder.fadd(low, builder.fmul(high, power, flags=["contract"]), flags=["contract"])
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = paired + terms[2 * len(paired) :], builder.fmul(power, power)
        return terms[0]

    return x(x, coefficients), generate


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            pick = ir.VectorType(_INT32, half)
            low = builder.shuffle_vector(sums, sums, pick(list(range(half))))
            high = builder.shuffle_vector(sums, sums, pick(list(range(half, 2 * half))))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, _INT32(0))

    return a.dtype(a), generate


@intrinsic
def by_precision(_: Any, like: Any, double: Any, single: Any) -> Any:
    """`double` or `single`, by the precision of an array or vector; chosen when compiling."""
    chosen = 1 if like.dtype == types.float64 else 2
    kinds = (like, double, single)
    return kinds[chosen](*kinds), lambda context, builder, signature, values: values[chosen]


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's numbers make a vector."""
    count = VectorType(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """A vector of zeros in the array's precision."""
    vector = VectorType(array.dtype)
    return vector(array), lambda context, *_: context.get_constant_null(vector)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`."""
    vector = VectorType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(vector)
        address = builder.bitcast(
            _address(context, builder, signature.args, values), kind.as_pointer()
        )
        return builder.load(address, typ=kind, align=array.dtype.bitwidth // 8)

    return vector(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values)
        address = builder.bitcast(address, values[2].type.as_pointer())
        builder.store(values[2], address, align=array.dtype.bitwidth // 8)

    return types.void(array, index, VectorType(array.dtype)), generate


@intrinsic
def as_pairs_of(_: Any, array: Any, length: Any) -> Any:
    """An array whose shape ends in (2, `length`), with those two made known to the optimiser."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        shape = [*cgutils.unpack_tuple(builder, view.shape)[:-2], values[1].type(2), values[1]]
        strides = [values[1].type(array.dtype.bitwidth // 8)]
        for extent in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], extent))
        view.shape = cgutils.pack_array(builder, shape)
        view.strides = cgutils.pack_array(builder, strides)
        return view._getvalue()

    return array(array, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = _INT32(0), _INT32(3), _INT32(1)
        address = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, index), generate


@intrinsic
def flush_denormals(_: Any, wanted: Any) -> Any:
    """Set whether this thread rounds denormal results to zero; return the previous setting.

    Dead units produce denormals, which cost x86 some 150 cycles each. Arm needs no such switch.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not _IS_X86:
            return values[0]
        flush_to_zero = 0x8000
        slot = cgutils.alloca_once(builder, _INT32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])

        def transfer(instruction: str) -> None:
            name = f"llvm.x86.sse.{instruction}"
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])

        transfer("stmxcsr")
        before = builder.load(slot)
        on = builder.or_(before, _INT32(flush_to_zero))
        builder.store(builder.select(values[0], on, builder.xor(on, _INT32(flush_to_zero))), slot)
        transfer("ldmxcsr")
        return builder.icmp_unsigned("==", before, on)

    return types.boolean(types.boolean), generate
