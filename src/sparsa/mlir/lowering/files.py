"""Lowers `new` and `out` to requests that the host answers with the readers and writers of `sparsa.io`."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering.boundary import known_sizes
from sparsa.compiler.lowering.converting import CoordinateList, convert, list_encoding
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered
from sparsa.emit.iterate.walking import each_entry
from sparsa.errors import ExecutionError
from sparsa.ir import types
from sparsa.ir.literals import dtype_of
from sparsa.ir.opaque_types import POINTER
from sparsa.ir.value import Operand, Value
from sparsa.runtime.file_requests import DTYPES, Action, Request


class _Exchange:
    def __init__(self, lowering: FunctionLowering, op: Operation, path: Value, type: Attribute) -> None:
        self.b, self.path, self.op, self.rank = lowering.b, path, op, len(types.shape_of(type))
        if path.type != POINTER:
            raise unsupported(op, "without a file name of type !llvm.ptr")
        dtype = dtype_of(types.element_of(type)).name
        self.words = self.b.alloc(types.INDEX, Request.SIZES + 2 * self.rank + 1)
        self.words[Request.DTYPE], self.words[Request.RANK] = DTYPES.index(dtype), self.rank

    def set_sizes(self, sizes: Sequence[Operand]) -> None:
        for dim, size in enumerate(sizes):
            self.words[Request.SIZES + dim] = size

    def send(self, action: Action, entries: CoordinateList | None = None) -> None:
        b = self.b
        self.words[Request.ACTION] = action
        for number, buffer in enumerate((*entries.rows, entries.values) if entries else ()):
            address = b.value("memref.extract_aligned_pointer_as_index", (buffer,), types.INDEX)
            self.words[Request.SIZES + self.rank + number] = address
        (has_succeeded,) = b.call("sparsaFileRequest", (self.path, self.words), [types.I1])
        b.require(has_succeeded, ExecutionError, f"'{self.op.name}' failed")


@handles("sparse_tensor.new")
def _new(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Unlike MLIR's, this mirrors a symmetric file and adds up duplicates."""
    b, type = lowering.b, op.results[0].type
    exchange, encoding = _Exchange(lowering, op, lowering.scalar(op.operands[0]), type), types.encoding_of(type)
    assert encoding is not None
    exchange.set_sizes([-1 if extent is None else extent for extent in types.shape_of(type)])
    exchange.send(Action.OPEN)
    sizes = known_sizes([exchange.words[Request.SIZES + dim] for dim in range(exchange.rank)], type)
    entries = CoordinateList(b, exchange.rank, types.element_of(type), exchange.words[Request.COUNT])
    entries.count.set(exchange.words[Request.COUNT])
    exchange.send(Action.READ, entries)
    b.dealloc(exchange.words)
    with entries.finished(sizes, encoding.dim_order) as storage:
        if not encoding.is_dense and encoding.levels[-1].type.ordered:
            result = convert(lowering, op, storage, encoding)
        else:
            merged = lowering.temporary(convert(lowering, op, storage, list_encoding(encoding.dim_order, True)))
            result = convert(lowering, op, merged, encoding)
    return [result]


@handles("sparse_tensor.out")
def _out(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, source = lowering.b, lowering.borrow(op.operands[0])
    exchange = _Exchange(lowering, op, lowering.scalar(op.operands[1]), op.operands[0].type)
    entries = CoordinateList(b, exchange.rank, source.values.element_type, source.values.length)
    with each_entry(source) as entry:
        entries.add(entry.dims, entry.value)
    exchange.set_sizes(source.sizes)
    exchange.words[Request.COUNT] = entries.count.get()
    exchange.send(Action.WRITE, entries)
    b.dealloc(exchange.words, *entries.rows, entries.values)
    return []
