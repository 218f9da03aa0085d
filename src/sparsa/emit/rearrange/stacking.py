"""Builds a tensor from blocks of its rows, which arrive in order."""

from collections.abc import Sequence

from xdsl.ir import Attribute

from sparsa.backend.target import host
from sparsa.emit.rearrange.copying import copy_range, sharing
from sparsa.emit.rearrange.slabs import Slab
from sparsa.emit.sinks.assembly import Assembly
from sparsa.emit.storage import Storage, buffer_types, checked_product
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value


class Stack:
    """The rows so far. A buffer that fills up gets room for all the rows, were the rest like those."""

    def __init__(self, b: Builder, encoding: Encoding, sizes: Sequence[Value], element: Attribute) -> None:
        self.b, self.encoding, self.sizes, self.element = b, encoding, tuple(sizes), element
        self._fields = layout_of(encoding).fields
        self._counts = [b.variable(0) for _ in encoding.levels]
        """How many positions each level has."""
        self._rows = b.variable(0)
        lengths = [*(b.constant(2) for _ in self._fields), checked_product(b, sizes) if encoding.is_dense else 1]
        elements = [type.element_type for type in buffer_types(encoding, element)]  # pyright: ignore[reportAttributeAccessIssue]
        self._buffers = [b.variable(b.alloc(own, length)) for own, length in zip(elements, lengths)]
        for field, buffer in zip(self._fields, self._buffers):
            if field.kind == "positions":
                buffer.get()[0] = buffer.get()[1] = 0

    def _lengths(self, counts: Sequence[Value]) -> list[Value]:
        """Of each buffer, for levels with this many positions."""
        parents = [self.b.constant(1), *counts]
        indices = [parents[x.level] + 1 if x.kind == "positions" else counts[x.level] * x.stride for x in self._fields]
        return [*indices, counts[-1]]

    def add(self, part: Storage) -> None:
        """Takes the next rows, and frees them."""
        b, first, before = self.b, self._rows.get(), [count.get() for count in self._counts]
        added = [end for _, end in Slab(part, b.constant(0), part.level_size(0)).spans()]
        after = [count + more for count, more in zip(before, added)]
        if not self.encoding.is_dense:
            assembly = Assembly(b, self.encoding, self.sizes, self.element)
            for group in assembly.groups:
                assembly.check_count(group, after[group.levels.start])
            self._reserve(self._lengths(after), first + part.level_size(0))
        *targets, values = (buffer.get() for buffer in self._buffers)
        with sharing(added[-1]) as share:
            pieces = zip(self._fields, part.buffers, self._lengths(added), targets, self._lengths(before))
            for field, source, length, target, base in pieces:
                if field.kind == "coordinates":
                    change = None if field.level else first.__add__
                    copy_range(share, source, (b.constant(0), length), target, base, change)
                elif field.level:
                    copy_range(share, source, (b.constant(1), length), target, base, before[field.level].__add__)
            copy_range(share, part.values, (b.constant(0), added[-1]), values, before[-1])
        if not self.encoding.levels[0].type.full:
            targets[0][1] = after[0].from_index(targets[0].element_type)
        self._rows.add(part.level_size(0))
        for count, total in zip(self._counts, after):
            count.set(total)
        b.dealloc(*part.buffers)

    def _reserve(self, lengths: Sequence[Value], rows: Value) -> None:
        b, tuning = self.b, host().tuning
        scale = self.sizes[self.encoding.dim_order[0]].to_float() / rows.to_float() * tuning.stacked_headroom
        for buffer, length in zip(self._buffers, lengths):
            with b.when(length > buffer.get().length, is_rare=True):
                needed = length.to_float()
                room = (needed * scale).min((needed * 2.0).max(tuning.most_reserved)).float_to_index()
                buffer.set(b.realloc(buffer.get(), room.max(length)))

    def finish(self) -> Storage:
        buffers = [buffer.get() for buffer in self._buffers]
        if not self.encoding.is_dense:
            buffers = map(self.b.realloc, buffers, self._lengths([count.get() for count in self._counts]))
        return Storage(self.encoding, self.sizes, tuple(buffers))
