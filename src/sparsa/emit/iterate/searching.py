"""Looks coordinates up: in one level, or through all the levels of a tensor."""

from collections.abc import Sequence

from sparsa.emit.iterate.cursor import Cursor, Span, holds_entry, root
from sparsa.emit.iterate.walking import each_entry
from sparsa.emit.storage import Storage, linearize
from sparsa.ir import types
from sparsa.ir.value import Value, ValueLike
from sparsa.kernel.scalar_ops import addition_of


def locate(source: Storage, level: int, parent: Span, coordinate: Value) -> Span:
    """Where a sorted level stores a coordinate under `parent`, which may be empty."""
    b, level_type = source.b, source.encoding.levels[level].type
    if level_type.full:
        position = parent[0] * source.level_size(level) + coordinate
        return position, position + (parent[1] - parent[0])
    cursor = Cursor.under(source, level, parent, may_be_empty=True)
    if level_type.lockstep == 1:
        position, present, run_end = cursor.find(coordinate)
        return position, position + present.to_index() if run_end is None else run_end
    # Padding has no order, so the segment is scanned.
    found = b.variable(-1)
    with b.polling(False), cursor.spans() as (position, _):
        is_match = holds_entry(source, level, position) & cursor.coordinate(position).eq(coordinate)
        found.set(b.select(is_match, position, found.get()))
    return found.get().max(0), found.get() + 1


def dense_position(storage: Storage, dims: Sequence[Value]) -> Value:
    """Where an element lies among the values of a tensor whose levels are all dense."""
    sizes = [storage.level_size(level) for level in range(len(storage.encoding.levels))]
    position = linearize(storage.encoding.level_coordinates(dims), sizes, storage.b.constant(0))
    assert isinstance(position, Value)
    return position


def plus_duplicate(total: Value, value: Value) -> Value:
    """Adds one more entry of a cell to its total, which starts as zero. A lone -0.0 keeps its sign."""
    total, value = total.b.unify(total, value)
    return total.b.select(total.ne(0), total.apply(addition_of(types.scalar_of(total.type)), value), value)


def value_at(storage: Storage, dims: Sequence[Value], fill: ValueLike = 0) -> Value:
    """The element at these coordinates, or `fill` if it is not stored. Duplicates add up."""
    b, encoding = storage.b, storage.encoding
    if encoding.is_dense:
        return storage.values[dense_position(storage, dims)]
    if not encoding.is_sorted:
        found, total = (b.variable(start, storage.values.element_type) for start in (fill, 0))
        with each_entry(storage, {dim: (index, index + 1) for dim, index in enumerate(dims)}) as entry:
            total.set(plus_duplicate(total.get(), entry.value))
            found.set(total.get())
        return found.get()
    span = root(b)
    for level, coordinate in enumerate(encoding.level_coordinates(dims)):
        span = locate(storage, level, span, coordinate)
    is_stored = span[0] < span[1]
    return b.select(is_stored, storage.values[b.select(is_stored, span[0], 0)], fill)
