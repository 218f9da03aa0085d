"""`pack` and `unpack`, which took COO alone, as `assemble` and `disassemble`."""

import math
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from sparsa.errors import ShapeError
from sparsa.formats.encoding import Encoding
from sparsa.ir import types
from sparsa.ir.attributes import integer_of
from sparsa.ir.builder import Builder, static_list
from sparsa.ir.generic import empty, scalar_region, size_of
from sparsa.ir.literals import dense_attribute
from sparsa.ir.types import I64, INDEX
from sparsa.ir.value import Value
from sparsa.ir.verify.checks import agree, rank, require, shape


def _checked(
    op: Operation, tensor: Value | SSAValue, values: Value | SSAValue, coordinates: Value | SSAValue
) -> tuple[Encoding, int]:
    """The encoding, and the number of batch levels."""
    encoding, batches = types.sparse_encoding(tensor.type), integer_of(op, "batched_lvls") if op.properties else 0
    kinds = [level.type for level in encoding.levels]
    require(0 <= batches < len(kinds) and all(x.full for x in kinds[:batches]), "needs dense levels as batch levels")
    is_list = kinds[batches].has_positions and all(x.extends_parent and not x.soa for x in kinds[batches + 1 :])
    is_plain = encoding.dim_order == tuple(range(len(kinds)))
    require(is_list and is_plain, "needs a COO tensor whose levels are its dimensions")
    require(not (batches and kinds[batches].contiguous), "needs a loose-compressed level after the batch levels")
    require(rank(values) == batches + 1, f"needs values of rank {batches + 1}")
    require(agree(shape(values)[:-1], shape(tensor)[:batches]), "needs values with the batch sizes of the tensor")
    require(not (batches and None in shape(values)), "needs batches of static shape")
    expected = (*shape(values), len(kinds) - batches)
    require(agree(shape(coordinates), expected), f"needs {expected[-1]} coordinates for each value")
    require(types.element_of(values.type) == types.element_of(tensor.type), "needs values of the tensor's element type")
    return encoding, batches


def _groups(*groups: Sequence[int]) -> dict[str, Attribute]:
    return {"reassociation": ArrayAttr([ArrayAttr([IntegerAttr(x, I64) for x in group]) for group in groups])}


def _merged(tensor: Value, count: int) -> Value:
    """With its first `count` dimensions as one."""
    extents: Any = shape(tensor)
    merged = None if None in extents[:count] else math.prod(extents[:count])
    type = types.tensor(tensor.element_type, (merged, *extents[count:]))
    groups = _groups(range(count), *([dim] for dim in range(count, len(extents))))
    return tensor if count == 1 else tensor.b.value("tensor.collapse_shape", [tensor], type, groups)


def pack(b: Builder, op: Operation, values: Value, coordinates: Value) -> Sequence[Value]:
    """Assembles a COO tensor. Zeros at the end of a batch are padding."""
    encoding, batches = _checked(op, op.results[0], values, coordinates)
    word, listed = types.integer(encoding.pos_width), _merged(values, batches + 1)
    each = size_of(values, batches)

    def position(slot: Value) -> Value:
        start = (slot // 2) * each
        end = b.variable(start)
        with b.for_(start, start + (slot % 2) * each) as entry:
            value = b.value("tensor.extract", [listed, entry], values.element_type)
            end.set(b.select(value.ne(0), entry + 1, end.get()))
        return end.get().from_index(word)

    if encoding.is_contiguous:
        ends = [b.constant(0, word), each.from_index(word)]
        positions = b.value("tensor.from_elements", ends, types.tensor(word, (2,)))
    else:
        type = types.tensor(word, (2 * math.prod(x or 0 for x in shape(values)[:-1]) + 1,))
        positions = b.value("tensor.generate", (), type, regions=[scalar_region(b, [INDEX], position, "tensor.yield")])
    rows = _merged(coordinates, batches + 1 + (len(encoding.levels) == batches + 1))
    return [b.value("sparse_tensor.assemble", [positions, rows, listed], op.results[0].type)]


def unpack(b: Builder, op: Operation, tensor: Value) -> Sequence[Value]:
    """Takes a COO tensor apart, and ends its life."""
    encoding, batches = _checked(op, tensor, *op.results[:2])
    results = _unpack_batches(b, op, tensor, batches) if batches else _disassemble(b, op, tensor, encoding)
    b.op("bufferization.dealloc_tensor", [tensor])
    return results


def _disassemble(b: Builder, op: Operation, tensor: Value, encoding: Encoding) -> Sequence[Value]:
    values, coordinates, count = op.result_types
    length, width = shape(op.results[1])[0], len(encoding.levels)
    rows = types.tensor(types.element_of(coordinates), (length, width) if width > 1 else (length,))
    positions = types.tensor(types.integer(encoding.pos_width), (2 if encoding.is_contiguous else 3,))
    outputs = [positions, rows, values]
    buffers = [empty(b, x, lambda _: b.value("sparse_tensor.number_of_entries", [tensor], INDEX)) for x in outputs]
    op = b.op("sparse_tensor.disassemble", [tensor, *buffers], [*outputs, INDEX, INDEX, count])
    _, indices, entries, *_, used = b.results(op)
    if width == 1:
        sizes = [size_of(indices, 0)] if length is None else []
        properties = {"static_output_shape": static_list(length, 1), **_groups([0, 1])}
        column = types.tensor(rows.element_type, (length, 1))
        indices = b.value("tensor.expand_shape", [indices, *sizes], column, properties)
    return entries, indices if indices.type == coordinates else b.value("tensor.cast", [indices], coordinates), used


def _unpack_batches(b: Builder, op: Operation, tensor: Value, batches: int) -> Sequence[Value]:
    """Short batches are padded with zeros. The count is that of the longest."""
    require(None not in shape(op.results[1]), "needs batches of static shape")
    carried = [*op.result_types[:2], types.tensor(INDEX, shape(op.results[0])[:-1])]
    zeros = [b.value("arith.constant", (), type, {"value": dense_attribute(type, 0)}) for type in carried]
    with b.inside(Block(arg_types=[*[INDEX] * rank(tensor), tensor.element_type, *carried, INDEX])) as frame:
        *indices, value, values, coordinates, counts, longest = (Value(b, x) for x in frame.block.args)
        batch = indices[:batches]
        slot = b.value("tensor.extract", [counts, *batch], INDEX)
        b.require(slot < size_of(values, batches), ShapeError, "a batch has more entries than unpack has room for")
        for level, index in enumerate(indices[batches:]):
            operands = [index.from_index(coordinates.element_type), coordinates, *batch, slot, b.constant(level)]
            coordinates = b.value("tensor.insert", operands, coordinates.type)
        values = b.value("tensor.insert", [value, values, *batch, slot], values.type)
        counts = b.value("tensor.insert", [slot + 1, counts, *batch], counts.type)
        b.op("sparse_tensor.yield", [values, coordinates, counts, longest.max(slot + 1)])
    walk = b.op(
        "sparse_tensor.foreach", [tensor, *zeros, b.constant(0)], [*carried, INDEX], regions=[Region(frame.block)]
    )
    values, coordinates, _, longest = b.results(walk)
    return values, coordinates, longest.from_index(op.results[2].type)
