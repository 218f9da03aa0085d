"""How a tensor crosses a function boundary.

A dense tensor is one memref of its shape. A sparse one is its sizes and then its buffers.
"""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute

from sparsa.dialects import types
from sparsa.dialects.value import Value
from sparsa.formats.encoding import row_major
from sparsa.loops.storage import Storage, buffer_types, product


def flat_types(type: Attribute) -> list[Attribute]:
    if not isinstance(type, TensorType):
        return [type]
    shape, encoding = types.shape_of(type), types.encoding_of(type)
    if encoding is None:
        return [types.memref(type.element_type, shape)]
    return [types.INDEX] * len(shape) + buffer_types(encoding, type.element_type)


def flatten(value: Value | Storage, type: Attribute) -> list[Value]:
    if isinstance(value, Value):
        return [value]
    if types.encoding_of(type) is None:
        return [value.b.reshape(value.values, value.sizes, types.shape_of(type))]
    return [*value.sizes, *value.buffers]


def unflatten(values: Iterator[Value], type: Attribute) -> Value | Storage:
    """Takes as many of `values` as `type` needs."""
    taken = [next(values) for _ in flat_types(type)]
    if not isinstance(type, TensorType):
        return taken[0]
    b, shape, encoding = taken[0].b, types.shape_of(type), types.encoding_of(type)
    if encoding is not None:
        sizes = tuple(size if extent is None else b.constant(extent) for size, extent in zip(taken, shape))
        return Storage(encoding, sizes, tuple(taken[len(shape) :]))
    sizes = tuple(
        b.value("memref.dim", (taken[0], b.constant(dim)), types.INDEX) if extent is None else b.constant(extent)
        for dim, extent in enumerate(shape)
    )
    return Storage(row_major(len(shape)), sizes, (b.reshape(taken[0], [product(b, sizes)], (None,)),))
