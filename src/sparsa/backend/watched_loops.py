"""Which loops look for an interrupt. The busiest loops of kernels are known to end soon, and pay nothing.

A *pass* is an innermost loop that steps through a buffer, so that memory bounds its length. A *chunk* is the part of a
kernel's outermost loop that a thread takes at once, and the planner bounds its work; claiming one looks.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, OpResult, SSAValue

from sparsa.ir.attributes import text_of
from sparsa.ir.control_flow import BOOKKEEPING, HALVES, NO_POLL
from sparsa.ir.types import INDEX

MOST_UNWATCHED_STEPS = 1 << 12
"""Loops that are known to take no more steps than this between them need no look."""

_MARKED_PASS = "sparsa.pass"
"""The emitter marks a `while` that is a pass: a merge, a scan or a search."""
_LOOPS = ("scf.for", "scf.while")
_UNBOUNDED = ("scf.while", "scf.parallel", "func.call", "memref.copy", "memref.alloc", "memref.realloc", "linalg.fill")
_READS = ("memref.load", "vector.load", "vector.maskedload")
_WRITES = ("memref.store", "vector.store", "vector.maskedstore")
_LINEAR = ("arith.addi", "arith.subi", "arith.muli", "arith.index_cast", "arith.index_castui", "arith.extui")
_SLOW_MATH = ("math.pow", "math.fpowi", "math.ipowi", "math.sin", "math.cos", "math.tan", "math.a", "math.erf")


class Looks(Enum):
    NEVER = 0
    EACH_STRIP = 1
    EACH_ITERATION = 2


def looks_of(loop: Operation) -> Looks:
    if NO_POLL in loop.attributes:
        return Looks.NEVER
    around = list(_ancestors(loop))
    if any("sparsa.native" in op.attributes for op in around) or _steps(loop) is not None:
        return Looks.NEVER
    if loop.name != "scf.for" and _MARKED_PASS not in loop.attributes:
        return Looks.NEVER if _takes_chunks(loop) else Looks.EACH_ITERATION
    outer = [op for op in around if op.name in _LOOPS]
    is_in_chunk = any(map(_takes_chunks, outer))
    if inner := [op for op in _inside(loop) if _steps(op) is None]:
        if is_in_chunk and _takes_chunks(outer[0]) and not any(map(_is_hard_to_estimate, loop.walk())):
            return Looks.NEVER
        is_one_pass = is_in_chunk and all(_is_pass(op) and _moves_with(op, loop) for op in inner)
        return Looks.NEVER if is_one_pass else Looks.EACH_ITERATION
    if loop.name != "scf.for":
        return Looks.NEVER if outer else Looks.EACH_ITERATION
    # Page faults and cache misses make a pass slow. Over a kernel's short segments, strips would cost a fifth.
    if outer and _constant(loop.operands[0]) is None:
        is_quick = is_in_chunk or not any(op.name in _WRITES for op in _inside(loop))
    else:
        is_quick = not _misses_caches(loop)
    return Looks.NEVER if is_quick and _is_pass(loop) else Looks.EACH_STRIP


def repeats(terminator: Operation, earlier: set[Block]) -> bool:
    """Whether a block's end may come round again without a loop: by a branch back, or by recursion."""
    function = terminator.parent_op()
    is_recursive = function is not None and "sparsa.recursive" in function.attributes
    return is_recursive or not earlier.isdisjoint(terminator.successors)


def _ancestors(op: Operation) -> Iterator[Operation]:
    while (parent := op.parent_op()) is not None:
        yield (op := parent)


def _children(op: Operation) -> Iterator[Operation]:
    return (child for region in op.regions for block in region.blocks for child in block.ops)


def _inside(op: Operation) -> Iterator[Operation]:
    """The ops of a body and of its branches."""
    for child in _children(op):
        yield from _inside(child) if child.name == "scf.if" else (child,)


def _constant(value: SSAValue) -> int | None:
    literal = value.op.properties.get("value") if isinstance(value, OpResult) else None
    return literal.value.data if isinstance(literal, IntegerAttr) else None


def _steps(op: Operation) -> int | None:
    """How often the deepest body within an op runs, if that is known to be seldom."""
    if HALVES in op.attributes:
        return 64
    if BOOKKEEPING in op.attributes:
        return 1
    if op.name != "scf.for":
        return None if op.name in _UNBOUNDED else 1
    start, end, step = map(_constant, op.operands[:3])
    if start is None or end is None or not step:
        return None
    steps = max((end - start) // step, 1) * max(_steps(x) or MOST_UNWATCHED_STEPS + 1 for x in _inside(op))
    return steps if steps <= MOST_UNWATCHED_STEPS else None


def _takes_chunks(loop: Operation) -> bool:
    calls = (op for op in _children(loop) if op.name == "func.call") if loop.name == "scf.while" else ()
    return any(text_of(op, "callee") == "sparsa.core.claim" for op in calls)


def _sources(value: SSAValue, through: tuple[str, ...] = _LINEAR) -> set[SSAValue]:
    """The value, and all that it is computed from by these ops."""
    waiting, seen = [value], {value}
    while waiting:
        if isinstance(value := waiting.pop(), OpResult) and value.op.name in through:
            waiting += (operand for operand in value.op.operands if operand not in seen)
            seen.update(value.op.operands)
    return seen


def _reads_behind(value: SSAValue) -> list[Operation]:
    return [x.op for x in _sources(value) if isinstance(x, OpResult) and x.op.name in _READS]


def _index(loop: Operation) -> SSAValue:
    return loop.regions[0].block.args[0]


def _addresses(loop: Operation) -> list[SSAValue]:
    """The first index of each access that every iteration makes."""
    accesses = (op for op in _children(loop) if op.name in _READS + _WRITES)
    return [x for op in accesses for x in op.operands[1 + (op.name in ("memref.store", "vector.store")) :][:1]]


def _is_pass(op: Operation) -> bool:
    steps_through = op.name == "scf.for" and any(_index(op) in _sources(address) for address in _addresses(op))
    if not steps_through and _MARKED_PASS not in op.attributes:
        return False
    return not any(_steps(x) is None or x.name.startswith(_SLOW_MATH) for x in _inside(op))


def _misses_caches(loop: Operation) -> bool:
    return any(read.parent_op() is loop for address in _addresses(loop) for read in _reads_behind(address))


def _moves_with(inner: Operation, outer: Operation) -> bool:
    """Whether each iteration of `outer` has `inner` pass over another part of a buffer: the two are one pass."""
    through, moving = (*_LINEAR, *_READS, "arith.select"), {*outer.regions[-1].block.args}

    def moves(value: SSAValue) -> bool:
        return not moving.isdisjoint(_sources(value, through))

    if inner.name != "scf.for":
        # Within a merge, a marked loop scans a run, or merges what lies under the entries that met.
        starts = [x for x in inner.operands if x.type == INDEX and _constant(x) is None]
        return outer.name != "scf.for" or all(map(moves, starts))
    return moves(inner.operands[0]) or any(
        moves(x) and _index(inner) in _sources(x, through) for x in _addresses(inner)
    )


def _is_hard_to_estimate(op: Operation) -> bool:
    """A call, or a loop over the segment that a stored coordinate selects."""
    if op.name != "scf.for":
        return op.name == "func.call"
    return any(_reads_behind(index) for read in _reads_behind(op.operands[0]) for index in read.operands[1:])
