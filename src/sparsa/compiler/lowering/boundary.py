"""How a value crosses the boundary of a function or block: as a list of scalars and memrefs.

A dense tensor is one memref of its shape. A sparse one is its sizes and then its buffers.
"""

import itertools
from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import TensorType, UnrankedMemRefType, UnrankedTensorType
from xdsl.ir import Attribute

from sparsa.compiler.lowering.values import Exclusive, Growing, Handle, Lowered, Record, SliceCopy
from sparsa.emit.sinks.assembly import level_groups
from sparsa.emit.storage import Storage, buffer_types, product
from sparsa.formats.encoding import Encoding, row_major
from sparsa.formats.layout import layout_of
from sparsa.formats.levels.compressed import Compressed
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.generic import sizes_of
from sparsa.ir.opaque_types import StorageSpecifierType
from sparsa.ir.value import Value

type SpecifierField = tuple[str, int | None]
"""A kind, and the level or dimension that it is about."""


def field_groups(encoding: Encoding) -> list[list[SpecifierField]]:
    """The level sizes, the buffers' used lengths and, for a slice, its offsets and strides."""
    lengths: list[SpecifierField] = [
        (f"{'pos' if x.kind == 'positions' else 'crd'}_mem_sz", x.level) for x in layout_of(encoding).fields
    ]
    groups: list[list[SpecifierField]] = [
        [("lvl_sz", n) for n in range(len(encoding.levels))],
        [*lengths, ("val_mem_sz", None)],
    ]
    kinds = ("dim_offset", "dim_stride") if encoding.slices else ()
    return groups + [[(kind, dim) for dim in range(encoding.rank)] for kind in kinds]


def fields_of(encoding: Encoding) -> list[SpecifierField]:
    """All of `field_groups` in one list."""
    return [field for group in field_groups(encoding) for field in group]


def is_unranked(type: Attribute) -> bool:
    """Whether it has no rank. Such a value is a `Record` of two buffers: its sizes and strides, and its elements."""
    return isinstance(type, UnrankedTensorType | UnrankedMemRefType)


def known_sizes(sizes: Sequence[Value], type: Attribute) -> tuple[Value, ...]:
    """`sizes`, as constants where the type fixes them."""
    return tuple(
        size if extent is None else size.b.constant(extent) for size, extent in zip(sizes, types.shape_of(type))
    )


def stored(encoding: Encoding, sizes: Sequence[Value], buffers: Sequence[Value], bounds: Sequence[Value]) -> Storage:
    """A tensor of these parts. `bounds` are those of a slice, and count only if the encoding is one's."""
    if encoding.slices:
        return SliceCopy(encoding, tuple(sizes), tuple(buffers), tuple(bounds))
    return Storage(encoding, tuple(sizes), tuple(buffers))


def bounds_of(storage: Storage, encoding: Encoding) -> Sequence[Value]:
    """The offsets and strides that go with a tensor of this encoding."""
    if isinstance(storage, SliceCopy) and encoding.slices:
        return storage.bounds
    return [storage.b.constant(bound[end] or end // 2) for end in (0, 2) for bound in encoding.slices]


class Convention:
    """The plain convention. Others pass tensors with an encoding in another way."""

    keeps_specifiers = False
    """Whether a storage specifier stays one value, or becomes a `Record` of its fields."""

    def sparse_types(self, type: Attribute, encoding: Encoding) -> list[Attribute]:
        """The parts of a tensor with an encoding."""
        count = encoding.rank + 2 * len(encoding.slices)
        return [types.INDEX] * count + buffer_types(encoding, types.element_of(type))

    def sparse_parts(self, storage: Storage, encoding: Encoding) -> list[Value]:
        """Takes a tensor with an encoding apart."""
        return [*storage.sizes, *bounds_of(storage, encoding), *storage.buffers]

    def sparse_value(self, parts: Sequence[Value], type: Attribute, encoding: Encoding) -> Lowered:
        """The inverse of `sparse_parts`."""
        count = encoding.rank + 2 * len(encoding.slices)
        return stored(encoding, known_sizes(parts, type), parts[count:], parts[encoding.rank : count])

    def flat_types(self, type: Attribute, is_open: bool = False) -> list[Attribute]:
        """The types of the parts. With `is_open`, a tensor is `Exclusive` or `Growing`."""
        if is_unranked(type):
            return [types.memref(types.INDEX), types.memref(types.element_of(type))]
        if isinstance(type, StorageSpecifierType) and not self.keeps_specifiers:
            return [types.INDEX] * len(fields_of(type.encoding))
        if not isinstance(type, TensorType):
            return [type]
        encoding = types.encoding_of(type)
        if encoding is None:
            return [types.memref(type.element_type, types.shape_of(type))]
        if not is_open:
            return self.sparse_types(type, encoding)
        if encoding.is_dense:
            return PLAIN.sparse_types(type, encoding)
        written = encoding.with_types([Compressed() if x.type.repacked else x.type for x in encoding.levels])
        buffers, counters = buffer_types(written, type.element_type), 2 * len(level_groups(encoding))
        return [*[types.INDEX] * (encoding.rank + len(encoding.levels)), *buffers, *[types.INDEX] * counters]

    def flatten(self, value: Lowered, type: Attribute, is_open: bool = False) -> list[Value]:
        """The parts of a value, which take over its references."""
        if isinstance(value, Value):
            return [value]
        if isinstance(value, Handle):
            return [value.pointer]
        if isinstance(value, Record):
            return list(value.fields)
        if isinstance(value, Growing):
            return [*value.sizes, *value.last, *value.state]
        assert isinstance(value, Storage)
        encoding = types.encoding_of(type)
        if encoding is None:
            return [value.b.reshape(value.values, value.sizes, types.shape_of(type))]
        return (PLAIN if is_open else self).sparse_parts(value, encoding)

    def unflatten(self, values: Iterator[Value], type: Attribute, is_open: bool = False) -> Lowered:
        """Takes as many of `values` as `type` needs."""
        parts = tuple(itertools.islice(values, len(self.flat_types(type, is_open))))
        if not isinstance(type, TensorType):
            return parts[0] if [part.type for part in parts] == [type] else Record(parts)
        b, encoding = parts[0].b, types.encoding_of(type)
        if encoding is None:
            return dense_over(b, parts[0], Exclusive if is_open else Storage)
        if not is_open:
            return self.sparse_value(parts, type, encoding)
        if encoding.is_dense:
            return Exclusive(encoding, known_sizes(parts, type), parts[-1:])
        count = encoding.rank + len(encoding.levels)
        return Growing(encoding, known_sizes(parts, type), parts[encoding.rank : count], parts[count:])


PLAIN = Convention()


def dense_over(b: Builder, memref: Value, kind: type[Storage] = Storage) -> Storage:
    """The tensor that a contiguous memref holds."""
    sizes = sizes_of(memref)
    return kind(row_major(len(sizes)), sizes, (b.reshape(memref, [product(b, sizes)], (None,)),))
