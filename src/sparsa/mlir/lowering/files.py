"""Lowers `new` and `out` to requests that the host answers with the readers and writers of `sparsa.io`."""

from collections.abc import Sequence

from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering.boundary import known_sizes
from sparsa.compiler.lowering.converting import convert, list_encoding, listing
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered
from sparsa.emit.rearrange import moves
from sparsa.emit.storage import Storage
from sparsa.errors import ExecutionError
from sparsa.ir import types
from sparsa.ir.literals import dtype_of
from sparsa.ir.opaque_types import POINTER
from sparsa.ir.value import Value, ValueLike
from sparsa.runtime.file_requests import DTYPES, Action, Request


class _Exchange:
    def __init__(self, lowering: FunctionLowering, op: Operation, path: Value, type: Attribute) -> None:
        self.b, self.path, self.op, self.rank = lowering.b, path, op, len(types.shape_of(type))
        if path.type != POINTER:
            raise unsupported(op, "without a file name of type !llvm.ptr")
        dtype = dtype_of(types.element_of(type)).name
        self.words = self.b.alloc(types.INDEX, Request.SIZES + 2 * self.rank + 1)
        self.words[Request.DTYPE], self.words[Request.RANK] = DTYPES.index(dtype), self.rank

    def set_sizes(self, sizes: Sequence[ValueLike]) -> None:
        for dim, size in enumerate(sizes):
            self.words[Request.SIZES + dim] = size

    def send(self, action: Action, buffers: Sequence[Value] = ()) -> None:
        """Makes a request, about the coordinates of each dimension and then the values."""
        b = self.b
        self.words[Request.ACTION] = action
        for number, buffer in enumerate(buffers):
            address = b.value("memref.extract_aligned_pointer_as_index", (buffer,), types.INDEX)
            self.words[Request.SIZES + self.rank + number] = address
        (has_succeeded,) = b.call("sparsaFileRequest", (self.path, self.words), [types.I1])
        b.require(has_succeeded, ExecutionError, f"'{self.op.name}' failed")


@handles("sparse_tensor.new")
def _new(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Unlike MLIR's, this mirrors a symmetric file and adds up duplicates."""
    b, type = lowering.b, op.results[0].type
    exchange, encoding = _Exchange(lowering, op, lowering.scalar(op.operands[0]), type), types.sparse_encoding(type)
    exchange.set_sizes([-1 if extent is None else extent for extent in types.shape_of(type)])
    exchange.send(Action.OPEN)
    sizes = known_sizes([exchange.words[Request.SIZES + dim] for dim in range(exchange.rank)], type)
    count, positions = exchange.words[Request.COUNT], b.alloc(types.INDEX, 2)
    positions[0], positions[1] = 0, count
    rows, values = [b.alloc(types.INDEX, count) for _ in sizes], b.alloc(types.element_of(type), count)
    exchange.send(Action.READ, [*rows, values])
    b.dealloc(exchange.words)
    buffers = (positions, *(rows[dim] for dim in encoding.dim_order), values)
    listed = lowering.temporary(Storage(list_encoding(encoding.dim_order, False), sizes, buffers))
    if encoding.is_dense or not encoding.levels[-1].type.ordered:
        listed = lowering.temporary(convert(lowering, op, listed, list_encoding(encoding.dim_order, True)))
    return [convert(lowering, op, listed, encoding)]


@handles("sparse_tensor.out")
def _out(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, source = lowering.b, lowering.borrow(op.operands[0])
    exchange = _Exchange(lowering, op, lowering.scalar(op.operands[1]), op.operands[0].type)
    destination = listing(lowering, range(exchange.rank), source.sizes, source.values.element_type)
    listed = lowering.temporary(moves.relocated(source, lambda at: at, destination))
    exchange.set_sizes(source.sizes)
    exchange.words[Request.COUNT] = listed.values.length
    exchange.send(Action.WRITE, listed.buffers[1:])
    b.dealloc(exchange.words)
    return []
