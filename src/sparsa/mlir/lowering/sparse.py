"""Lowers the `sparse_tensor` ops that look at how a tensor is stored."""

from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.compiler.lowering import lifetimes, tensors
from sparsa.compiler.lowering.boundary import bounds_of
from sparsa.compiler.lowering.control import Carried
from sparsa.compiler.lowering.converting import convert, list_encoding
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered, unshared
from sparsa.emit.batches import batch_sizes, by_batch
from sparsa.emit.iterate.walking import each_entry
from sparsa.emit.storage import Storage
from sparsa.errors import ShapeError
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, integer_of, text_of
from sparsa.mlir.lowering.constants import entries_of, sparse_literal
from sparsa.mlir.lowering.views import Box, cast_memref, copy_of


@handles("sparse_tensor.has_runtime_library")
def _has_runtime_library(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    return [lowering.b.flag(lowering.options.enable_runtime_library)]


@handles("sparse_tensor.lvl")
def _level_size(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    encoding, sizes = types.sparse_encoding(op.operands[0].type), lowering.sizes(op.operands[0])
    return [tensors.pick([lowering.b.operand(x.size(sizes)) for x in encoding.levels], lowering.scalar(op.operands[1]))]


@handles("sparse_tensor.slice.offset", "sparse_tensor.slice.stride")
def _slice_bound(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    storage = lowering.borrow(op.operands[0])
    first = len(storage.sizes) if op.name.endswith("stride") else 0
    return [bounds_of(storage, storage.encoding)[first + integer_of(op, "dim")]]


@handles("sparse_tensor.crd_translate")
def _translate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    encoding, given = attribute(op, "encoder").data, lowering.scalars(op.operands)
    if text_of(op, "direction") == "dim_to_lvl":
        return encoding.level_coordinates(given)
    return encoding.dim_coordinates(given)


@handles("sparse_tensor.reinterpret_map")
def _reinterpret(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source, type = lowering.take(op.operands[0], op), op.results[0].type
    encoding = types.sparse_encoding(type)
    sizes = [lowering.b.constant(0)] * encoding.rank
    for number, level in enumerate(encoding.levels):
        if not level.modulus:
            sizes[level.dim] = source.level_size(number) * (level.divisor or 1)
    result = Storage(encoding, tensors.checked_sizes(sizes, type), source.buffers)
    for number, level in enumerate(encoding.levels):
        if level.modulus:
            message = f"level {number} does not have the size {level.modulus}"
            lowering.b.require(source.level_size(number).eq(level.modulus), ShapeError, message)
    return [result]


@handles(*(f"sparse_tensor.{name}" for name in ("positions", "coordinates", "coordinates_buffer", "values")))
def _buffer(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Shares the buffer. The program may write through the values; it gets a copy of an index buffer to write."""
    b, storage, type = lowering.b, lowering.borrow(op.operands[0]), op.results[0].type
    layout, kind, offset = layout_of(storage.encoding), op.name.partition(".")[2], None
    if kind == "values":
        field = len(layout.fields)
    elif kind == "coordinates_buffer":
        field = next((n for n, x in enumerate(layout.fields) if x.stride > 1), len(layout.fields) - 1)
    elif (level := integer_of(op, "level")) not in getattr(layout, kind):
        raise unsupported(op, f"on level {level}, which has no {kind}")
    elif kind == "positions":
        field = layout.positions[level]
    else:
        field, offset = layout.coordinates[level]
    if batches := batch_sizes(storage):
        rows, width = by_batch(storage, field)
        result = b.reshape(rows, [*batches, width], (None,) * (len(batches) + 1))
        return [b.value("memref.cast", (result,), type)]
    result, stride = b.share(storage.buffers[field]), 1 if offset is None else layout.fields[field].stride
    if kind != "values" and lifetimes.is_written(op.results[0]):
        result = unshared(result)
    if stride > 1:
        result = Box([b.constant(offset or 0)], [result.length // stride], [b.constant(stride)]).view(result)
    if stride > 1 and not types.is_strided(type):
        view, result = result, copy_of(lowering, result).values
        b.dealloc(view)
    return [cast_memref(result, type)]


@handles("sparse_tensor.foreach")
def _foreach(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Visits the stored entries in storage order, or with the dimensions in the `order` given."""
    tensor, order = op.operands[0], attribute(op, "order")
    rank = len(types.shape_of(tensor.type))
    dims = range(rank) if order is None else [result.position for result in order.data.results]
    literal = None if types.encoding_of(tensor.type) else sparse_literal(tensor)
    storage = entries_of(lowering, literal, types.element_of(tensor.type), dims) if literal else lowering.borrow(tensor)
    if order is not None and storage.encoding.dim_order != tuple(dims):
        storage = lowering.temporary(convert(lowering, op, storage, list_encoding(dims, True)))
    carried = Carried(lowering, op, op.operands[1:])
    with each_entry(storage) as entry:
        carried.iterate([*entry.dims, entry.value])
    return carried.results()
