"""Orders a few keys by comparing each with every other, in vectors."""

from collections.abc import Callable

from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.control_flow import segments
from sparsa.ir.types import I32
from sparsa.ir.value import Value

MOST_RANKED = 128
"""The room that `rank` has on the stack. Up to here, it beats any sort with branches."""
LANES = 8


def on_stack(b: Builder, element: types.Attribute, count: int) -> Value:
    return b.value("memref.alloca", (), types.memref(element, (count,)), segments(0, 0))


def rank(b: Builder, key: Callable[[Value], Value], count: Value, place: Callable[[Value, Value, Value], None]) -> None:
    """Calls `place(rank, key, number)` for each of a few keys below 2^31. Equal keys get one rank."""
    keys, ranks = on_stack(b, I32, MOST_RANKED + 2 * LANES), on_stack(b, I32, MOST_RANKED + 2 * LANES)
    with b.for_(0, count, polls=False) as number:
        keys[number] = key(number).from_index(I32)
    with b.for_(0, count, 2 * LANES) as start:
        some = b.load_vector(keys, start, 2 * LANES)
        smaller = b.variable(b.constant(0, some.type))
        with b.for_(0, count, polls=False) as other:
            smaller.set(smaller.get() - (some > keys[other]).convert("arith.extsi", I32))
        b.store_vector(ranks, start, smaller.get())
    with b.for_(0, count) as number:
        place(ranks[number].to_index(), keys[number].to_index(), number)
