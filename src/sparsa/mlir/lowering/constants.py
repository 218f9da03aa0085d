"""Lowers constant tensors to globals. A sparse literal costs what its entries cost, unless it is used as dense."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.compiler.lowering.converting import convert, list_encoding
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.values import Lowered, Uniform
from sparsa.emit.iterate.searching import dense_position
from sparsa.emit.iterate.walking import each_entry
from sparsa.emit.storage import Storage
from sparsa.formats.encoding import Encoding, row_major
from sparsa.ir import types
from sparsa.ir.attributes import attribute, producer
from sparsa.ir.literals import Literal, dense_attribute, literal_of
from sparsa.ir.registry import op_class
from sparsa.ir.value import Value


def global_buffer(lowering: FunctionLowering, element: Attribute, contents: np.ndarray) -> Value:
    """A one-dimensional buffer that lives as long as the code. `contents` has the dtype of `element`."""
    b, shared, data = lowering.b, lowering.shared, contents.tobytes()
    type = types.memref(element, (contents.size,))
    if (type, data) not in shared.definitions:
        name = shared.definitions[type, data] = lowering.outliner.fresh_name(f"constant_{len(shared.definitions)}")
        properties = {
            "sym_name": StringAttr(name),
            "sym_visibility": StringAttr("private"),
            "type": type,
            "initial_value": dense_attribute(types.tensor(element, (contents.size,)), contents.ravel()),
            "constant": b.unit,
        }
        shared.module.body.block.add_op(op_class("memref.global").create(properties=properties))
    whole = b.value("memref.get_global", (), type, {"name": SymbolRefAttr(shared.definitions[type, data])})
    return b.reshape(whole, [b.constant(contents.size)], (None,))


def sparse_literal(value: SSAValue) -> Literal | None:
    """The literal, if the value is a constant that is written `sparse<...>` and has a dimension."""
    op = producer(value, "arith.constant")
    literal = literal_of(attribute(op, "value")) if op else None
    return literal if literal is not None and literal.coordinates is not None and literal.shape else None


def entries_of(lowering: FunctionLowering, literal: Literal, element: Attribute, order: Sequence[int]) -> Storage:
    """The literal's entries, sorted with its dimensions in this order. Of duplicates the first counts, as in MLIR."""
    assert literal.coordinates is not None
    rows, firsts = np.unique(literal.coordinates[:, list(order)], axis=0, return_index=True)
    values = np.broadcast_to(literal.values, len(literal.coordinates))[firsts]
    indices = [global_buffer(lowering, types.INDEX, np.asarray(x, np.int64)) for x in ([0, len(rows)], *rows.T)]
    sizes = tuple(map(lowering.b.constant, literal.shape))
    return Storage(list_encoding(order, True), sizes, (*indices, global_buffer(lowering, element, values)))


def from_literal(
    lowering: FunctionLowering, op: Operation, literal: Literal, element: Attribute, encoding: Encoding
) -> Storage:
    """A sparse literal in this encoding. As in MLIR, the zeros that it lists are stored."""
    entries = entries_of(lowering, literal, element, encoding.dim_order)
    return convert(lowering, op, entries, encoding, to=types.element_of(op.results[0].type))


def _needs_dense_form(constant: SSAValue) -> bool:
    def takes_entries(op: Operation, number: int) -> bool:
        if op.name == "sparse_tensor.convert":
            return types.encoding_of(op.results[0].type) is not None
        return op.name == "bufferization.dealloc_tensor" or (op.name == "sparse_tensor.foreach" and number == 0)

    return not all(takes_entries(use.operation, use.index) for use in constant.uses)


@handles("arith.constant")
def _constant(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, result, literal = lowering.b, op.results[0], literal_of(attribute(op, "value"))
    element, encoding, rank = types.element_of(result.type), types.encoding_of(result.type), len(literal.shape)
    sizes, zero = tuple(map(b.constant, literal.shape)), b.constant(0, element)
    if sparse_literal(result) is not None:
        if encoding is not None:
            return [from_literal(lowering, op, literal, element, encoding)]
        if not _needs_dense_form(result):
            return [Uniform(sizes, zero)]
        dense = lowering.new_dense(sizes, element, zero)
        with each_entry(entries_of(lowering, literal, element, range(rank))) as entry:
            dense.values[dense_position(dense, entry.dims)] = entry.value
        return [dense]
    if not literal.values.size or (literal.values.ndim == 0 and not any(literal.values.tobytes())):
        return [Uniform(sizes, zero)]
    stored = global_buffer(lowering, element, literal.values)
    if literal.values.ndim == 0 and encoding is None:
        return [Uniform(sizes, stored[0])]
    dense = Storage(row_major(rank), sizes, (stored,))
    if literal.values.ndim == 0:
        dense = lowering.temporary(lowering.new_dense(sizes, element, stored[0]))
    return [convert(lowering, op, dense, encoding, keeps_zeros=False)]
