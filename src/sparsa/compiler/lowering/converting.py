"""Changes a tensor's encoding by calling the identity kernel, which is compiled once for each pair of types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering.boundary import PLAIN
from sparsa.compiler.lowering.function import FunctionLowering
from sparsa.compiler.lowering.growing import checked_at
from sparsa.compiler.lowering.outlining import call
from sparsa.compiler.lowering.values import duplicate
from sparsa.compiler.passes.stage_conversions import hints_of, stage_conversions
from sparsa.emit.storage import Storage
from sparsa.formats.encoding import Encoding, coordinate_list, plain, row_major
from sparsa.ir import types
from sparsa.ir.builder import Builder, function
from sparsa.ir.value import Operand, Value
from sparsa.planner.output import LARGEST_DENSE_EXTENT


def convert(
    lowering: FunctionLowering,
    op: Operation,
    source: Storage,
    encoding: Encoding | None,
    keeps_zeros: bool = True,
    to: Attribute | None = None,
) -> Storage:
    """Borrows `source`. `keeps_zeros=False` is for one whose type has no encoding, and `to` another element type."""
    b, element, rank, hints = lowering.b, source.values.element_type, len(source.sizes), hints_of(op)
    held, wanted = replace(source.encoding, slices=()), encoding and replace(encoding, slices=())
    if held == (wanted or row_major(rank)) and to in (None, element):
        copy = duplicate(source)
        assert isinstance(copy, Storage)
        return Storage(encoding or held, source.sizes, copy.buffers)
    if any((size.constant or 0) > LARGEST_DENSE_EXTENT for size in source.sizes) or op.name == "sparse_tensor.new":
        hints |= {"sparsa.hypersparse": b.unit} if wanted and not wanted.levels[0].type.full else {}
    shape = (None,) * rank
    pair = [types.tensor(element, shape, held if keeps_zeros else None), types.tensor(to or element, shape, wanted)]
    key = (*pair, *hints.items(), wanted and checked_at(b, wanted))
    if key not in lowering.program.definitions:
        name = lowering.program.definitions[key] = lowering.outliner.fresh_name("convert")
        module = ModuleOp([])
        with function(module, name, pair[:1], visibility="private") as (inner, arguments):
            inner.location = op.location
            inner.op(
                "func.return", inner.results(inner.op("sparse_tensor.convert", arguments, pair[1:], {}, (), hints))
            )
        stage_conversions(module, lowering.options)
        assert module.body.block.first_op is not None
        FunctionLowering(replace(lowering.program, convention=PLAIN)).lower_function(module.body.block.first_op)
    parts = call(b, lowering.program.definitions[key], PLAIN.flatten(source, pair[0]), PLAIN.flat_types(pair[1]))
    result = PLAIN.unflatten(iter(parts), pair[1])
    assert isinstance(result, Storage)
    return Storage(encoding or result.encoding, source.sizes, result.buffers)


def list_encoding(order: Sequence[int], is_sorted: bool) -> Encoding:
    """A list of entries with one array of coordinates for each dimension, in this order."""
    encoding = plain(coordinate_list(len(order)), order)
    return encoding if is_sorted else encoding.unsorted()


def listed(encoding: Encoding, sizes: Sequence[Value], rows: Sequence[Value], values: Value, count: Operand) -> Storage:
    """Takes buffers of coordinates by dimension, and of values. `encoding` is a `list_encoding`."""
    positions = values.b.alloc(types.INDEX, 2)
    positions[0], positions[1] = 0, count
    return Storage(encoding, tuple(sizes), (positions, *(rows[level.dim] for level in encoding.levels), values))


class EntryList:
    """Collects up to `bound` entries."""

    def __init__(self, b: Builder, rank: int, element: Attribute, bound: Operand) -> None:
        self.b = b
        self.rows, self.values = [b.alloc(types.INDEX, bound) for _ in range(rank)], b.alloc(element, bound)
        self.count = b.variable(0)

    def add(self, dims: Sequence[Value], value: Value) -> None:
        """Appends one entry."""
        for buffer, item in zip((*self.rows, self.values), (*dims, value), strict=True):
            buffer[self.count.get()] = item
        self.count.add(1)

    @contextmanager
    def finished(self, sizes: Sequence[Value], order: Sequence[int], is_sorted: bool) -> Iterator[Storage]:
        """The entries as a tensor, which is released afterwards. `is_sorted` refers to this order of dimensions."""
        count = self.count.get()
        *rows, values = (self.b.reshape(buffer, [count], (None,)) for buffer in (*self.rows, self.values))
        storage = listed(list_encoding(order, is_sorted), sizes, rows, values, count)
        yield storage
        self.b.dealloc(*storage.buffers)
