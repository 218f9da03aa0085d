"""Copies of memrefs, in allocations of their own."""

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from sparsa.ir import types
from sparsa.ir.builder import static_list
from sparsa.ir.control_flow import segments
from sparsa.ir.generic import dynamic_sizes, sizes_of
from sparsa.ir.value import Value


def copy_of(memref: Value) -> Value:
    """With the memref's type and elements."""
    b, type = memref.b, memref.type
    assert isinstance(type, MemRefType)
    if types.is_strided(type):
        return spread_copy(memref, type)[1]
    sizes = dynamic_sizes(memref, type)
    copy = b.value("memref.alloc", sizes, type, segments(len(sizes), 0))
    b.copy(memref, copy)
    return copy


def spread_copy(memref: Value, type: MemRefType) -> tuple[Value, Value]:
    """A buffer with the memref's elements at its strides, and a view of them. An open offset in `type` is 0."""
    b, sizes, offset, known = memref.b, sizes_of(memref), type.get_offset(), type.get_strides() or ()
    parts = [types.memref(memref.element_type, ()), *[types.INDEX] * (1 + 2 * len(sizes))]
    strides = b.results(b.op("memref.extract_strided_metadata", (memref,), parts))[2 + len(sizes) :]
    span = sum(((size - 1).max(0) * stride for size, stride in zip(sizes, strides)), b.constant(1 + (offset or 0)))
    lists = {"offsets": [offset], "sizes": types.shape_of(type), "strides": known}
    open_strides = [stride for stride, fixed in zip(strides, known) if fixed is None]
    groups = [b.constant(0)] * (offset is None), dynamic_sizes(memref, type), open_strides
    properties = {f"static_{name}": static_list(*entries) for name, entries in lists.items()}
    operands = [buffer := b.alloc(type.element_type, span), *(x for group in groups for x in group)]
    view = b.value("memref.reinterpret_cast", operands, type, properties | segments(1, *map(len, groups)))
    b.copy(memref, view)
    return buffer, view


def resized_copy(source: Value, sizes: Sequence[Value], type: Attribute) -> Value:
    """What `memref.realloc` gives, with the source left as it is."""
    b = source.b
    result = b.value("memref.alloc", sizes, type, segments(len(sizes), 0))
    kept = source.length.min(result.length)
    b.copy(b.window(source, 0, kept), b.window(result, 0, kept))
    return result
