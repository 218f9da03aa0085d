"""Lowers the ops that make, measure and retype tensors."""

from collections.abc import Sequence

from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.compiler.lowering.boundary import is_unranked, known_sizes
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.values import Lowered, Record, Uniform
from sparsa.compiler.passes import rewriting
from sparsa.emit.batches import values_in_use
from sparsa.errors import AxisError, ShapeError
from sparsa.ir import types
from sparsa.ir.attributes import operand_groups, producer, static_entries
from sparsa.ir.value import Value


def mixed(lowering: FunctionLowering, static: Sequence[int | None], dynamic: Sequence[SSAValue]) -> list[Value]:
    """`static`, with the next of `dynamic` for each `None`."""
    return rewriting.mixed(lowering.b, static, lowering.scalars(dynamic))


def mixed_list(lowering: FunctionLowering, op: Operation, name: str) -> list[Value]:
    """A list that the op splits between the operands `name` and the attribute `static_<name>`."""
    return mixed(lowering, static_entries(op, f"static_{name}"), operand_groups(op)[name])


def new_sizes(lowering: FunctionLowering, type: Attribute, dynamic: Sequence[SSAValue]) -> tuple[Value, ...]:
    """The extents of a new tensor or memref."""
    sizes = tuple(mixed(lowering, types.shape_of(type), dynamic))
    for operand in dynamic:
        if not producer(operand, "tensor.dim"):
            lowering.b.require(lowering.scalar(operand) >= 0, ShapeError, "a size is negative")
    return sizes


def checked_sizes(sizes: Sequence[Value], type: Attribute) -> tuple[Value, ...]:
    """`sizes` as constants where the type fixes them, after a check that it is right."""
    known = known_sizes(sizes, type)
    for dim, (size, extent) in enumerate(zip(sizes, known)):
        if size is not extent:
            size.b.require(size.eq(extent), ShapeError, f"dimension {dim} does not have the size {extent.constant}")
    return known


def pick(candidates: Sequence[Value], number: Value) -> Value:
    """The extent of the dimension or level that `number` names."""
    b, chosen = number.b, number.b.constant(0)
    b.require(number.within(len(candidates)), AxisError, f"an axis is out of range for rank {len(candidates)}")
    for axis, candidate in enumerate(candidates):
        chosen = b.select(number.eq(axis), candidate, chosen)
    return chosen


@handles("tensor.empty")
def empty(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """A new tensor of zeros, where MLIR leaves the contents open. The dynamic sizes are the op's first operands."""
    type = op.results[0].type
    sizes = new_sizes(lowering, type, op.operands[: types.shape_of(type).count(None)])
    return [Uniform(sizes, lowering.b.constant(0, types.element_of(type)))]


@handles("linalg.fill")
def _fill(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    if not op.results:
        lowering.b.fill(*lowering.scalars(op.operands[::-1]))
        return []
    return [Uniform(lowering.sizes(op.operands[1]), lowering.scalar(op.operands[0]))]


@handles("tensor.splat")
def _splat(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    return [Uniform(new_sizes(lowering, op.results[0].type, op.operands[1:]), lowering.scalar(op.operands[0]))]


@handles("tensor.dim")
def dim(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """One extent of a ranked tensor, or of anything unranked."""
    source, wanted = lowering.values[op.operands[0]], lowering.scalar(op.operands[1])
    if not isinstance(source, Record):
        return [pick(lowering.sizes(op.operands[0]), wanted)]
    lowering.b.require(wanted.within(source.fields[0].length >> 1), AxisError, "an axis is out of range")
    return [source.fields[0][wanted]]


@handles("tensor.rank", "memref.rank")
def _rank(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source = lowering.values[op.operands[0]]
    if is_unranked(op.operands[0].type) and isinstance(source, Record):
        return [source.fields[0].length >> 1]
    return [lowering.b.constant(len(types.shape_of(op.operands[0].type)))]


@handles("bufferization.dealloc_tensor")
def _release(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """The tensor has been released at its last use, or will be."""
    return []


@handles("sparse_tensor.number_of_entries")
def _number_of_entries(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    return [values_in_use(lowering.borrow(op.operands[0]))]
