"""Lowers the ops that move elements to other indices: slices, reshapes, padding and concatenation.

Dense tensors are copied box by box, or just relabelled. Sparse ones go through `emit.rearrange.moves`, as arrays do.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from xdsl.ir import Operation, SSAValue

from sparsa.backend.memory import kept_dims
from sparsa.compiler.lowering import tensors
from sparsa.compiler.lowering.boundary import is_unranked, stored
from sparsa.compiler.lowering.converting import convert, list_encoding, listing
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered
from sparsa.emit.iterate.searching import dense_position, plus_duplicate
from sparsa.emit.iterate.walking import each_entry, each_index
from sparsa.emit.rearrange import moves
from sparsa.emit.rearrange.destination import Destination, EntryWriter
from sparsa.emit.rearrange.selection import Choice
from sparsa.emit.storage import Storage, checked_product, product
from sparsa.errors import ShapeError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.formats.selectors import Selector
from sparsa.ir import types
from sparsa.ir.attributes import integer_of, reassociation_of, terminator
from sparsa.ir.value import Value
from sparsa.kernel.kernel import allows_duplicates
from sparsa.kernel.scalar_ops import is_literal_zero
from sparsa.mlir.lowering.dense import borrowed_dense, encoded, taken_dense
from sparsa.mlir.lowering.memrefs import check_same_sizes
from sparsa.mlir.lowering.views import Box, as_memref, copy_of


def _is_sparse(*tensors: SSAValue) -> bool:
    return all(types.encoding_of(tensor.type) is not None for tensor in tensors)


def _order_of(encoding: Encoding | None) -> tuple[int, ...] | None:
    """The order of dimensions by which the stored entries are sorted, if there is one."""
    return encoding.dim_order if encoding and encoding.is_sorted and not encoding.is_blocked else None


def _moved(
    lowering: FunctionLowering,
    op: Operation,
    move: Callable[[Destination], Storage],
    sizes: Sequence[Value],
    order: Sequence[int] | None,
    keeps_zeros: bool = True,
) -> Storage:
    """The op's result, from a move whose entries come sorted by the dimensions in `order`, if that is given.

    Unless the result stores them in that order, they are listed and then converted.
    """
    type = op.results[0].type
    encoding, tuning = types.encoding_of(type) or row_major(len(sizes)), lowering.shared.target.tuning
    destination = Destination(encoding, sizes, types.element_of(type), tuning, keeps_zeros=keeps_zeros)
    if order is not None and tuple(order) == _order_of(encoding) and not encoding.is_dense:
        return move(destination)
    as_list = list_encoding(order or encoding.dim_order, is_sorted=order is not None)
    listed = move(destination._replace(encoding=as_list, takes_any_order=order is None))
    return convert(lowering, op, lowering.temporary(listed), types.encoding_of(type))


def _check_strides(box: Box) -> None:
    for stride in box.strides:
        stride.b.require(stride > 0, ShapeError, "the strides of a sparse slice must be positive")


def _put(source: Storage, target: Storage, offsets: Sequence[Value]) -> None:
    """Copies a tensor of any encoding into part of a row-major one, which must be zero there if it is sparse."""
    b = source.b
    if source.encoding == row_major(len(offsets)):
        b.copy(as_memref(source), Box(offsets, source.sizes, [b.constant(1)] * len(offsets)).view(as_memref(target)))
        return
    with each_entry(source) as entry:
        position = dense_position(target, [x + y for x, y in zip(entry.dims, offsets)])
        adds = allows_duplicates(source.encoding)
        target.values[position] = plus_duplicate(target.values[position], entry.value) if adds else entry.value


@handles("tensor.extract_slice")
def _extract_slice(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source, type = lowering.borrow(op.operands[0]), op.results[0].type
    box, kept, encoding = Box.of(lowering, op, source.sizes), kept_dims(op, type), types.encoding_of(type)
    sizes = tuple(box.sizes[dim] for dim in kept)
    if not _is_sparse(op.operands[0]) or not kept:
        copy = copy_of(lowering, box.view(as_memref(borrowed_dense(lowering, op, op.operands[0]))))
        return [encoded(lowering, op, replace(copy, encoding=row_major(len(kept)), sizes=sizes))]
    _check_strides(box)
    choices = [
        Choice(Selector.FORWARD if dim in kept else Selector.POINT, *bounds)
        for dim, bounds in enumerate(zip(box.sizes, box.offsets, box.strides))
    ]
    order = _order_of(source.encoding)
    order = order and [kept.index(dim) for dim in order if dim in kept]
    result = _moved(lowering, op, partial(moves.gather, source, choices), sizes, order)
    slice_bounds = [x[dim] for x in (box.offsets, box.strides) for dim in kept]
    return [stored(encoding or result.encoding, sizes, result.buffers, slice_bounds)]


@handles("tensor.insert_slice")
def _insert_slice(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (part, whole) = lowering.b, op.operands[:2]
    box, kept = Box.of(lowering, op, lowering.sizes(whole)), kept_dims(op, part.type)
    check_same_sizes(op, lowering.sizes(part), [box.sizes[dim] for dim in kept])
    if not _is_sparse(whole):
        source, target = borrowed_dense(lowering, op, part), lowering.take_writable(whole, op)
        b.copy(as_memref(source, box.sizes), box.view(as_memref(target)))
        return [target]
    source, target = lowering.borrow(part), lowering.borrow(whole)
    _check_strides(box)
    count, element = source.values.length + target.values.length, target.values.element_type
    writer = EntryWriter(listing(lowering, target.encoding.dim_order, target.sizes, element), count.to_float())
    with writer.entries({}, count) as put:
        with each_entry(target) as entry:
            steps = zip((x - offset for x, offset in zip(entry.dims, box.offsets)), box.sizes, box.strides)
            is_replaced = reduce(Value.__and__, ((x % by).eq(0) & x.within(size * by) for x, size, by in steps))
            put(dict(enumerate(entry.dims)), entry.value, ~is_replaced)
        with each_entry(source) as entry:
            steps = dict(zip(kept, entry.dims))
            at = {dim: offset + box.strides[dim] * steps.get(dim, 0) for dim, offset in enumerate(box.offsets)}
            put(at, entry.value, entry.value.ne(0) | _is_sparse(part))
    return [convert(lowering, op, lowering.temporary(writer.finish()), types.encoding_of(whole.type))]


@handles("sparse_tensor.concatenate", "tensor.concat")
def _concatenate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """As in MLIR, a sparse result stores no zeros, not even those that a sparse input stores."""
    b, type, sources = lowering.b, op.results[0].type, [lowering.borrow(operand) for operand in op.operands]
    axis = integer_of(op, "dim" if op.name == "tensor.concat" else "dimension")
    sizes, starts = [*sources[0].sizes], []
    sizes[axis] = b.constant(0)
    for source in sources:
        starts.append([sizes[axis] if dim == axis else b.constant(0) for dim in range(len(sizes))])
        check_same_sizes(op, sizes, [x if dim != axis else sizes[axis] for dim, x in enumerate(source.sizes)])
        sizes[axis] += source.sizes[axis]
    sizes, encoding = tensors.checked_sizes(sizes, type), types.encoding_of(type)
    if encoding is None or encoding.is_dense:
        result = lowering.new_dense(sizes, types.element_of(type), 0)
        for source, offsets in zip(sources, starts):
            _put(source, result, offsets)
        return [encoded(lowering, op, result)]
    order, *others = (_order_of(source.encoding) for source in sources)
    # An unordered result gets the inputs one after another, and not merged.
    if order is None or set(others) - {order} or not (order[0] == axis or encoding.is_sorted):
        order = None
    return [_moved(lowering, op, partial(moves.concatenate, sources, axis), sizes, order, keeps_zeros=False)]


@handles("tensor.pad")
def _pad(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, source, type, body = lowering.b, lowering.borrow(op.operands[0]), op.results[0].type, op.regions[0].block
    low, high = (tensors.mixed_list(lowering, op, name) for name in ("low", "high"))
    for amount in (*low, *high):
        b.require(amount >= 0, ShapeError, "an amount of padding is negative")
    sizes = tensors.checked_sizes([x + y + z for x, y, z in zip(low, source.sizes, high)], type)
    is_zero = is_literal_zero(terminator(body).operands[0])
    if is_zero and _is_sparse(op.operands[0], op.results[0]):
        return [_moved(lowering, op, partial(moves.shift, source, low), sizes, _order_of(source.encoding))]
    result = lowering.new_dense(sizes, types.element_of(type), 0)
    with each_index(sizes) as indices:
        inside = ((x - start).within(size) for x, start, size in zip(indices, low, source.sizes))
        with b.when(~reduce(Value.__and__, inside, b.flag(True))):
            result.values[dense_position(result, indices)] = lowering.yielded(body, indices)
    _put(source, result, low)
    return [encoded(lowering, op, result)]


def _regrouped(
    lowering: FunctionLowering, op: Operation, old: Sequence[Value]
) -> tuple[list[Value], list[tuple[Sequence[int], Sequence[int]]]]:
    """The result's sizes, and the pairs of runs of old and new dimensions that hold the same elements."""
    b, rank = lowering.b, len(types.shape_of(op.results[0].type))
    if op.name == "tensor.reshape":
        shape = borrowed_dense(lowering, op, op.operands[1]).values
        return [shape[dim].to_index() for dim in range(rank)], [(range(len(old)), range(rank))]
    groups = reassociation_of(op)
    if op.name == "tensor.collapse_shape":
        return [product(b, [old[dim] for dim in group]) for group in groups], [(x, [n]) for n, x in enumerate(groups)]
    return tensors.mixed_list(lowering, op, "output_shape"), [([n], x) for n, x in enumerate(groups)]


@handles("tensor.reshape", "tensor.collapse_shape", "tensor.expand_shape")
def _reshape(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, tensor, type = lowering.b, op.operands[0], op.results[0].type
    if is_unranked(type) or is_unranked(tensor.type):
        raise unsupported(op, "on unranked tensors")
    old = lowering.sizes(tensor)
    new, runs = _regrouped(lowering, op, old)
    sizes = tensors.checked_sizes(new, type)
    for before, after in runs or [(range(len(old)), range(len(sizes)))]:
        counts = [checked_product(b, [x[dim] for dim in run]) for x, run in ((old, before), (sizes, after))]
        is_valid = reduce(Value.__and__, (sizes[dim] >= 0 for dim in after), counts[0].eq(counts[1]))
        b.require(is_valid, ShapeError, f"'{op.name}' changes the number of elements")
        b.require(counts[0] < 1 << 62, ShapeError, f"'{op.name}' joins dimensions into 2^62 elements or more")
    if not _is_sparse(tensor, op.results[0]):
        dense = taken_dense(lowering, op, tensor)
        return [encoded(lowering, op, replace(dense, encoding=row_major(len(sizes)), sizes=sizes))]
    source, groups = lowering.borrow(tensor), [(len(before), len(after)) for before, after in runs]
    order = range(len(sizes)) if _order_of(source.encoding) == tuple(range(len(old))) else None
    return [_moved(lowering, op, partial(moves.reshape, source, groups), sizes, order)]
