"""Single instructions that Python cannot spell.

`fastmath` would let the compiler drop checks for NaN and undo (x - pivot) - rest. Here only the
additions of a sum may be reordered.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.ir import DoubleType, FunctionType, IntType, VoidType
from numba import boolean, float64, int64, void
from numba.extending import intrinsic

_RUN_LENGTH = 64


def _instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Its callers leave out the first parameter."""
    return intrinsic(definition)


def _llvm(name: str, *flags: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = values[0].type
        function = builder.module.declare_intrinsic(
            name, [double], FunctionType(double, [double] * len(values))
        )
        return builder.call(function, values, fastmath=flags)

    return emit


@_instruction
def _accumulate(typing: Any, total: Any, term: Any) -> Any:
    """total + term, in whatever order of terms suits SIMD.

    With `nsz` too, each linking would reorder them again, and a cached kernel would differ.
    """
    return float64(float64, float64), lambda _, ir, __, values: ir.fadd(*values, flags=["reassoc"])


@_instruction
def _accumulate_product(typing: Any, a: Any, b: Any, total: Any) -> Any:
    """a * b + total in the same way, fused where the processor can do that."""
    return float64(float64, float64, float64), _llvm("llvm.fmuladd", "reassoc")


@_instruction
def _multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can do that."""
    return float64(float64, float64, float64), _llvm("llvm.fmuladd")


@_instruction
def _rounded_once(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, with a single rounding on any processor."""
    return float64(float64, float64, float64), _llvm("llvm.fma")


@_instruction
def _maximum(typing: Any, a: Any, b: Any) -> Any:
    """NaN if either is."""
    return float64(float64, float64), _llvm("llvm.maximum")


@_instruction
def _larger(typing: Any, a: Any, b: Any) -> Any:
    """The same in one instruction, for numbers that cannot be NaN."""
    return float64(float64, float64), _llvm("llvm.maxnum", "nnan", "nsz")


@_instruction
def _minimum(typing: Any, a: Any, b: Any) -> Any:
    return float64(float64, float64), _llvm("llvm.minimum")


@_instruction
def _where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """A choice with no branch."""
    return float64(boolean, float64, float64), lambda _, ir, __, values: ir.select(*values)


@_instruction
def _unseen(typing: Any, whole: Any) -> Any:
    """The same number, but the compiler does not know it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = FunctionType(values[0].type, [values[0].type])
        return builder.asm(kind, "", "=r,0", values, side_effect=False)

    return int64(int64), emit


@_instruction
def _bits(typing: Any, x: Any) -> Any:
    return int64(float64), lambda _, ir, __, values: ir.bitcast(*values, IntType(64))


@_instruction
def _from_bits(typing: Any, bits: Any) -> Any:
    return float64(int64), lambda _, ir, __, values: ir.bitcast(*values, DoubleType())


@_instruction
def _prefetch(typing: Any, array: Any, start: Any) -> Any:
    """Asks for a run of entries, without waiting for them. They may lie beyond the array's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])
        options = [IntType(32)(k) for k in (0, 3, 1)]  # to be read, kept near, and data
        kind = FunctionType(VoidType(), [first.type, *(option.type for option in options)])
        ask = builder.module.declare_intrinsic("llvm.prefetch", [first.type], kind)
        for k in range(0, _RUN_LENGTH, 512 // array.dtype.bitwidth):
            builder.call(ask, [builder.gep(first, [IntType(64)(k)]), *options])

    return void(array, int64), emit
