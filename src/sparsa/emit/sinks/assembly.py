"""The shape of a sparse tensor under construction, and the steps that finish it.

While a tensor grows, `positions[p + 1]` holds the end of parent p's segment, or 0 if p has none yet.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Attribute

from sparsa.emit.storage import Storage, buffer_types, checked_product
from sparsa.errors import WidthError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.formats.levels.base import LevelBuffers
from sparsa.formats.levels.compressed import Compressed
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value, ValueLike


class GrowingBuffer(NamedTuple):
    """A buffer that grows by `each` elements with every entry of a group."""

    field: int
    each: Value
    is_positions: bool = False

    def length(self, entries: Value) -> Value:
        return checked_product(entries.b, [entries, self.each]) + int(self.is_positions)


@dataclass(frozen=True)
class Group:
    """Sparse levels that grow together: one with positions, and the singletons after it."""

    dense_above: range
    levels: range
    positions: int
    parts: tuple[GrowingBuffer, ...]
    """The group's coordinates, and last what lies under its entries: positions or values."""


def level_groups(encoding: Encoding) -> list[tuple[range, range]]:
    """For each group, the dense levels just above it and its own levels."""
    groups: list[tuple[range, range]] = []
    for number, level in enumerate(encoding.levels):
        if level.type.extends_parent:
            groups[-1] = (groups[-1][0], range(groups[-1][1].start, number + 1))
        elif not level.type.full:
            groups.append((range(groups[-1][1].stop if groups else 0, number), range(number, number + 1)))
    return groups


class Assembly:
    """`is_narrow` promises that every extent is below 2^31."""

    def __init__(
        self, b: Builder, encoding: Encoding, sizes: Sequence[Value], element: Attribute, is_narrow: bool = False
    ) -> None:
        self.b, self.encoding, self.sizes, self.is_narrow = b, encoding, tuple(sizes), is_narrow
        self.written = encoding.with_types(
            [Compressed(x.type.unique, x.type.ordered) if x.type.repacked else x.type for x in encoding.levels]
        )
        self.layout = layout_of(self.written)
        self.types = buffer_types(self.written, element)
        self.level_sizes = [b.operand(level.size(sizes)) for level in encoding.levels]
        spans = level_groups(self.written)
        self.block = range(spans[-1][1].stop, len(encoding.levels))
        """The dense levels under the last sparse one."""
        below = [GrowingBuffer(self.layout.positions[own.start], self.size_of(above), True) for above, own in spans[1:]]
        below.append(GrowingBuffer(len(self.layout.fields), self.size_of(self.block)))
        self.groups = [self._group(above, own, child) for (above, own), child in zip(spans, below)]
        self.roots = self.size_of(self.groups[0].dense_above)
        """How many parents the first group has."""

    def _group(self, above: range, own: range, child: GrowingBuffer) -> Group:
        fields = dict.fromkeys(self.layout.coordinates[level][0] for level in own)
        parts = [GrowingBuffer(field, self.b.constant(self.layout.fields[field].stride)) for field in fields]
        return Group(above, own, self.layout.positions[own.start], (*parts, child))

    def size_of(self, levels: range) -> Value:
        return checked_product(self.b, self.level_sizes[levels.start : levels.stop])

    def parents_under(self, start: Value, end: Value) -> tuple[Value, Value]:
        """The first of the roots under these coordinates of the first level, and their number."""
        each = self.size_of(range(1, self.groups[0].levels.start))
        return start * each, (end - start) * each

    def allocate(self, field: int, length: ValueLike) -> Value:
        return self.b.alloc(self.types[field].element_type, length)  # pyright: ignore[reportAttributeAccessIssue]

    def write_coordinate(
        self, buffers: Sequence[Value], level: int, entry: Value, coordinate: Value, is_kept: Value
    ) -> None:
        field, offset = self.layout.coordinates[level]
        width, size = self.encoding.crd_width, self.level_sizes[level].constant
        if 0 < width < 64 and not (self.is_narrow and width == 32 if size is None else size <= 1 << width):
            self.b.require(
                ~is_kept | (coordinate < 1 << width), WidthError, f"a coordinate does not fit crdWidth = {width}"
            )
        buffer = buffers[field]
        buffer[entry * self.layout.fields[field].stride + offset] = coordinate.from_index(buffer.element_type)

    def check_count(self, group: Group, count: Value) -> None:
        field = self.layout.fields[group.positions]
        if 0 < field.width < 64:
            message = f"the number of entries does not fit posWidth = {field.width}"
            self.b.require(count <= field.limit, WidthError, message)

    def seal(
        self, source: Value, first: Value, parents: Value, start: Value, target: Value, to: Value, base: Value
    ) -> None:
        """Turns the ends of `parents` segments into positions.

        They follow parent `first` in `source` and count from `start`; in `target`, `to` and `base`.
        """
        end = self.b.variable(start)
        shift = base - start
        with self.b.for_(1, parents + 1, polls=False) as parent:
            end.set(end.get().max(source[first + parent].to_index()))
            target[to + parent] = (end.get() + shift).from_index(target.element_type)

    def finish(self, buffers: Sequence[Value], counts: Sequence[Value]) -> Storage:
        """Takes sealed buffers of exact length, and gives each level its final form."""
        final: list[Value | None] = list(buffers)
        parents = self.roots
        for group, count in zip(self.groups, counts):
            positions, level = buffers[group.positions], group.levels.start
            positions[0] = 0
            if not group.dense_above and level == 0:
                positions[1] = count.from_index(positions.element_type)
            level_type = self.encoding.levels[level].type
            if level_type.repacked:
                field, values = group.parts[0].field, final[-1]
                assert values is not None
                packed = level_type.repack(
                    self.b, LevelBuffers(positions, buffers[field], values), parents, self.level_sizes[level]
                )
                final[group.positions], final[field], final[-1] = packed.positions, packed.coordinates, packed.values
            parents = count * group.parts[-1].each
        return Storage(self.encoding, self.sizes, tuple(buffer for buffer in final if buffer is not None))
