"""Lowers memref ops. Heap buffers come from the runtime library and count their references."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.backend.control import counted_loop
from sparsa.backend.llvm_types import alignment, byte_size, parts_of, stored_type
from sparsa.backend.writer import FunctionWriter, lowers
from sparsa.ir import types
from sparsa.ir.attributes import static_entries
from sparsa.runtime.abi import BORROWED

MANUAL = "sparsa.manual"
"""Marks an allocation or release that a program has written itself.

Such a buffer has a bit set in its reference count from `alloc` until the first `dealloc`.
"""

READ_UNWRITTEN = "sparsa.read_unwritten"
"""Marks an allocation that is read before it is written, by code that is right whatever it holds."""

_MANUAL_BIT = 1 << 40
_ZERO_BITS = {"0", "false", "0x0000000000000000", "0xH0000", "0xR0000"}


def _times(w: FunctionWriter, left: str, right: str) -> str:
    return right if left == "1" else left if right == "1" else w.emit(f"mul i64 {left}, {right}")


def row_major_strides(w: FunctionWriter, sizes: Sequence[str]) -> list[str]:
    strides = ["1"]
    for size in reversed(sizes[1:]):
        strides.insert(0, _times(w, strides[0], size))
    return strides[: len(sizes)]


class MemRef:
    """The parts of a memref, with what its type fixes as constants."""

    def __init__(self, w: FunctionWriter, value: SSAValue) -> None:
        self.w = w
        self.type: Any = value.type
        self.element = self.type.element_type
        self.owner, self.data, *rest = w.parts(value)
        shape = types.shape_of(self.type)
        self.sizes = [size if extent is None else str(extent) for extent, size in zip(shape, rest)]
        self._strides = rest[len(shape) :]

    @property
    def strides(self) -> list[str]:
        if not types.is_strided(self.type):
            return row_major_strides(self.w, self.sizes)
        return [x if known is None else str(known) for known, x in zip(self.type.get_strides(), self._strides)]

    @property
    def is_contiguous(self) -> bool:
        return not types.is_strided(self.type) or self.strides in ([], ["1"])

    def address(self, indices: Sequence[str]) -> str:
        address = self.data
        for index, stride in zip(indices, self.strides):
            offset = _times(self.w, index, stride)
            address = self.w.emit(f"getelementptr {stored_type(self.element)}, ptr {address}, i64 {offset}")
        return address

    def byte_count(self) -> str:
        count = str(byte_size(self.element))
        for size in self.sizes:
            count = _times(self.w, count, size)
        return count

    def load(self, indices: Sequence[str]) -> list[str]:
        type, address = stored_type(self.element), self.address(indices)
        loaded = self.w.emit(f"load {type}, ptr {address}, align {alignment(self.element)}")
        if self.element == types.I1:
            return [self.w.emit(f"icmp ne i8 {loaded}, 0")]
        return self.w.unpack(parts_of(self.element), loaded)

    def store(self, indices: Sequence[str], parts: Sequence[str]) -> None:
        type, value = self.w.pack(list(zip(parts_of(self.element), parts)))
        if self.element == types.I1:
            type, value = "i8", self.w.emit(f"zext i1 {value} to i8")
        self.w.do(f"store {type} {value}, ptr {self.address(indices)}, align {alignment(self.element)}")

    def each_index(self, outer: Sequence[str] = ()) -> Iterator[Sequence[str]]:
        """Yields once, inside loops over all elements."""
        if len(outer) == len(self.sizes):
            yield outer
            return
        with counted_loop(self.w, "i64", "0", self.sizes[len(outer)], "1", []) as loop:
            yield from self.each_index((*outer, loop.index))


def view_parts(result: SSAValue, owner: str, data: str, sizes: Sequence[str], strides: Sequence[str]) -> list[str]:
    return [owner, data, *sizes, *(strides if types.is_strided(result.type) else ())]


def mixed(static: Sequence[int | None], dynamic: Iterator[str]) -> list[str]:
    return [next(dynamic) if entry is None else str(entry) for entry in static]


def _checked_bytes(w: FunctionWriter, result: SSAValue, sizes: Sequence[str]) -> str:
    """Saturates, so that the allocator refuses a size that overflows."""
    count = str(byte_size(types.element_of(result.type)))
    for size in sizes:
        product, overflows = w.call("@llvm.umul.with.overflow.i64", ["i64", "i1"], [("i64", count), ("i64", size)])
        count = w.emit(f"select i1 {overflows}, i64 -1, i64 {product}")
    return count


def _is_zero_fill(w: FunctionWriter, op: Operation | None) -> bool:
    return op is not None and op.name == "linalg.fill" and _ZERO_BITS.issuperset(w.parts(op.operands[0]))


def _is_allocated_zeroed(w: FunctionWriter, op: Operation | None) -> bool:
    """Whether the next op zeroes this allocation, which fresh pages make unnecessary."""
    if op is None or op.name != "memref.alloc" or op.next_op is None:
        return False
    return op.results[0] in op.next_op.operands and _is_zero_fill(w, op.next_op)


def _mark_manual(w: FunctionWriter, op: Operation, owner: str, is_live: bool) -> None:
    if MANUAL in op.attributes:
        # The count is the word before the data. A buffer that has none gets a stand-in.
        is_aligned = w.emit(f"icmp eq i64 {w.emit(f'and i64 {owner}, {BORROWED}')}, 0")
        is_owned = w.emit(f"and i1 {is_aligned}, {w.emit(f'icmp ne i64 {owner}, 0')}")
        count = w.emit(f"inttoptr i64 {w.emit(f'sub i64 {owner}, 8')} to ptr")
        place = w.emit(f"select i1 {is_owned}, ptr {count}, ptr {w.stack_slot('i64')}")
        change = f"or ptr {place}, i64 {_MANUAL_BIT}" if is_live else f"and ptr {place}, i64 {~_MANUAL_BIT}"
        w.emit(f"atomicrmw {change} monotonic")


@lowers("memref.alloc")
def _alloc(w: FunctionWriter, op: Operation) -> list[str]:
    result = op.results[0]
    sizes = mixed(types.shape_of(result.type), map(w.one, op.operands))
    arguments = [("i64", _checked_bytes(w, result, sizes)), ("i64", str(int(_is_allocated_zeroed(w, op))))]
    (owner,) = w.call_with_context("sparsa.core.allocate", ["i64"], arguments)
    _mark_manual(w, op, owner, True)
    return view_parts(result, owner, w.emit(f"inttoptr i64 {owner} to ptr"), sizes, row_major_strides(w, sizes))


@lowers("memref.realloc")
def _realloc(w: FunctionWriter, op: Operation) -> list[str]:
    source, result = MemRef(w, op.operands[0]), op.results[0]
    sizes = mixed(types.shape_of(result.type), map(w.one, op.operands[1:]))
    data = w.emit(f"ptrtoint ptr {source.data} to i64")
    arguments = [source.owner, data, source.byte_count(), _checked_bytes(w, result, sizes)]
    _mark_manual(w, op, source.owner, False)
    (owner,) = w.call_with_context("sparsa.core.resize", ["i64"], [("i64", x) for x in arguments])
    _mark_manual(w, op, owner, True)
    return [owner, w.emit(f"inttoptr i64 {owner} to ptr"), *sizes]


@lowers("memref.dealloc")
def _dealloc(w: FunctionWriter, op: Operation) -> None:
    _mark_manual(w, op, w.one(op.operands[0]), False)
    if MANUAL not in op.attributes:
        w.call_with_context("sparsa.core.release", [], [("i64", w.one(op.operands[0]))], can_fail=False)


@lowers("bufferization.clone")
def _clone(w: FunctionWriter, op: Operation) -> Sequence[str]:
    """MLIR lets a clone alias its source, since neither may be written afterwards."""
    w.call_with_context("sparsa.core.retain", [], [("i64", w.one(op.operands[0]))], can_fail=False)
    return w.parts(op.operands[0])


@lowers("memref.load")
def _load(w: FunctionWriter, op: Operation) -> list[str]:
    source, *indices = op.operands
    return MemRef(w, source).load([w.one(index) for index in indices])


@lowers("memref.store")
def _store(w: FunctionWriter, op: Operation) -> None:
    value, target, *indices = op.operands
    MemRef(w, target).store([w.one(index) for index in indices], w.parts(value))


@lowers("memref.dim")
def _dim(w: FunctionWriter, op: Operation) -> str:
    sizes, wanted = MemRef(w, op.operands[0]).sizes, w.one(op.operands[1])
    if wanted.isdigit() and int(wanted) < len(sizes):
        return sizes[int(wanted)]
    result = "0"
    for dim, size in enumerate(sizes):
        result = w.emit(f"select i1 {w.emit(f'icmp eq i64 {wanted}, {dim}')}, i64 {size}, i64 {result}")
    return result


def _bounds(w: FunctionWriter, op: Operation) -> list[list[str]]:
    dynamic = map(w.one, op.operands[1:])
    return [mixed(static_entries(op, f"static_{name}"), dynamic) for name in ("offsets", "sizes", "strides")]


def kept_dims(op: Operation, part: Attribute) -> list[int]:
    """The dimensions of a slice that a tensor or memref of the type `part` has. The others have size 1."""
    kept, wanted, given = [], types.shape_of(part), static_entries(op, "static_sizes")
    for dim, extent in enumerate(given):
        missing = len(wanted) - len(kept)
        if missing and (extent != 1 or wanted[len(kept)] == 1 or len(given) - dim == missing):
            kept.append(dim)
    return kept


@lowers("memref.subview")
def _subview(w: FunctionWriter, op: Operation) -> list[str]:
    source, result = MemRef(w, op.operands[0]), op.results[0]
    offsets, sizes, steps = _bounds(w, op)
    strides = [_times(w, stride, step) for stride, step in zip(source.strides, steps)]
    kept = kept_dims(op, result.type)
    sizes, strides = ([words[dim] for dim in kept] for words in (sizes, strides))
    return view_parts(result, source.owner, source.address(offsets), sizes, strides)


@lowers("memref.reinterpret_cast")
def _reinterpret(w: FunctionWriter, op: Operation) -> list[str]:
    source = MemRef(w, op.operands[0])
    (offset,), sizes, strides = _bounds(w, op)
    data = w.emit(f"getelementptr {stored_type(source.element)}, ptr {source.data}, i64 {offset}")
    return view_parts(op.results[0], source.owner, data, sizes, strides)


@lowers("memref.copy")
def _copy(w: FunctionWriter, op: Operation) -> None:
    source, target = (MemRef(w, operand) for operand in op.operands)
    if source.is_contiguous and target.is_contiguous:
        arguments = [("ptr", target.data), ("ptr", source.data), ("i64", source.byte_count()), ("i1", "false")]
        w.call("@llvm.memmove.p0.p0.i64", [], arguments)
        return
    for indices in source.each_index():
        target.store(indices, source.load(indices))


@lowers("linalg.fill")
def _fill(w: FunctionWriter, op: Operation) -> None:
    value, target = w.parts(op.operands[0]), MemRef(w, op.operands[1])
    if _is_allocated_zeroed(w, op.prev_op):
        return
    if _is_zero_fill(w, op) and target.is_contiguous:
        arguments = [("ptr", target.data), ("i8", "0"), ("i64", target.byte_count()), ("i1", "false")]
        w.call("@llvm.memset.p0.i64", [], arguments)
        return
    for indices in target.each_index():
        target.store(indices, value)


@lowers("memref.alloca")
def _alloca(w: FunctionWriter, op: Operation) -> list[str]:
    """Of a static shape."""
    result = op.results[0]
    sizes = mixed(types.shape_of(result.type), map(w.one, op.operands))
    data = w.stack_slot(f"[{math.prod(map(int, sizes))} x {stored_type(types.element_of(result.type))}]")
    return view_parts(result, "0", data, sizes, row_major_strides(w, sizes))
