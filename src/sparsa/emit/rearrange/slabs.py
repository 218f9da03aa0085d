"""Copies slabs: ranges of a tensor's first level with all that lies under them, which is one range of each buffer."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sparsa.emit.iterate.cursor import Cursor, Span, root
from sparsa.emit.rearrange.copying import copy_range, sharing
from sparsa.emit.rearrange.destination import Destination
from sparsa.emit.sinks.assembly import Assembly
from sparsa.emit.storage import Storage, buffer_types
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir.value import Value


class Slab(NamedTuple):
    """`length` coordinates of the first level, from `start` on."""

    source: Storage
    start: Value
    length: Value

    def spans(self) -> list[Span]:
        """The slab's positions on each level."""
        source, b = self.source, self.source.b
        spans = [(self.start, self.start + self.length)]
        if not source.encoding.levels[0].type.full:
            cursor = Cursor.under(source, 0, root(b)).between(*spans[0])
            spans = [(cursor.start, cursor.end)]
        for level in range(1, len(source.encoding.levels)):
            spans.append(source.segment(level, *spans[-1]))
        return spans


def has_slabs(source: Encoding, result: Encoding) -> bool:
    """Whether `joined` can make the one of the other."""
    is_plain = not source.is_blocked and not any(level.type.repacked for level in source.levels)
    is_interleaved = any(field.stride > 1 for field in layout_of(source).fields)
    return bool(source.levels) and source.levels == result.levels and is_plain and not is_interleaved


def joined(slabs: Sequence[Slab], destination: Destination) -> Storage:
    """The slabs, one after another along the first level."""
    encoding, sizes, element, *_ = destination
    b, layout = slabs[0].source.b, layout_of(encoding)
    zero, spans = b.constant(0), [slab.spans() for slab in slabs]
    counts = [sum((own[level][1] - own[level][0] for own in spans), zero) for level in range(len(encoding.levels))]
    if not encoding.is_dense:
        assembly = Assembly(b, encoding, sizes, element)
        for group in assembly.groups:
            assembly.check_count(group, counts[group.levels.start])
    parents = [b.constant(1), *counts]
    lengths = [parents[x.level] + 1 if x.kind == "positions" else counts[x.level] for x in layout.fields]
    buffers = [
        b.alloc(type.element_type, length)  # pyright: ignore[reportAttributeAccessIssue]
        for type, length in zip(buffer_types(encoding, element), [*lengths, counts[-1]])
    ]
    for level, field in layout.positions.items():
        buffers[field][0] = 0
        if level == 0:
            buffers[field][1] = counts[0].from_index(buffers[field].element_type)
    with sharing(counts[-1]) as share:
        bases, offset = [zero] * len(counts), zero
        for slab, own in zip(slabs, spans):
            for field, source, target in zip(layout.fields, slab.source.buffers, buffers):
                level = field.level
                if field.kind == "coordinates":
                    change = None if level else partial(_moved, slab, offset)
                    copy_range(share, source, own[level], target, bases[level], change)
                elif level:
                    ends, shift = (own[level - 1][0] + 1, own[level - 1][1] + 1), bases[level] - own[level][0]
                    copy_range(share, source, ends, target, bases[level - 1] + 1, shift.__add__)
            copy_range(share, slab.source.values, own[-1], buffers[-1], bases[-1])
            bases, offset = [base + (end - first) for base, (first, end) in zip(bases, own)], offset + slab.length
    return Storage(encoding, tuple(sizes), tuple(buffers))


def _moved(slab: Slab, offset: Value, coordinate: Value) -> Value:
    """A coordinate's place in the result, within the slab even if the owner of shared buffers has unsorted them."""
    return (coordinate - slab.start).max(0).min(slab.length - 1) + offset
