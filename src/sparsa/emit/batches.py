"""Batch levels as MLIR shows them: a row of each buffer for each batch. Sparsa stores the rows end to end."""

from collections.abc import Callable, Sequence

from sparsa.emit.storage import Storage, product
from sparsa.errors import WidthError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir.value import Value

type Measure = Callable[[Sequence[Value]], Sequence[Value]]


def batch_depth(encoding: Encoding) -> int:
    """How many batch levels there are."""
    return sum(level.type.splits_buffers for level in encoding.levels)


def batch_sizes(storage: Storage) -> list[Value]:
    """The extents of the batch levels."""
    return [storage.level_size(level) for level in range(batch_depth(storage.encoding))]


def _children(storage: Storage, level: int, first: Value, end: Value) -> tuple[Value, Value]:
    """The positions under a range of parents."""
    if storage.encoding.levels[level].type.contiguous:
        return storage.segment(level, first, end)
    # A level with gaps tells of one parent at a time, or of none.
    count = (end - first).min(1)
    first, last = first * count, (end - 1) * count
    return storage.segment(level, first, first + count)[0], storage.segment(level, last, last + count)[1]


def _spans(storage: Storage, batch: Value) -> list[tuple[Value, Value, Value]]:
    """For each buffer: where the batch's part starts and ends, and what its positions count from."""
    encoding, zero = storage.encoding, storage.b.constant(0)
    layout, span = layout_of(encoding), (batch, batch + 1)
    spans: dict[int, tuple[Value, Value, Value]] = {}
    for number in range(batch_depth(encoding), len(encoding.levels)):
        parents, span, type = span, _children(storage, number, *span), encoding.levels[number].type
        if number in layout.positions:
            first = type.position_count(parents[0]) - type.position_count(0)
            spans[layout.positions[number]] = first, type.position_count(parents[1]), span[0]
        if number in layout.coordinates:
            field = layout.coordinates[number][0]
            spans[field] = span[0] * layout.fields[field].stride, span[1] * layout.fields[field].stride, zero
    return [*(spans[field] for field in sorted(spans)), (*span, zero)]


def values_in_use(storage: Storage) -> Value:
    """MLIR's number of entries: that of the longest batch, if there are batches."""
    return _width(storage, -1) if batch_sizes(storage) else storage.values.length


def _width(storage: Storage, field: int) -> Value:
    b = storage.b
    width = b.variable(0)
    with b.for_(0, product(b, batch_sizes(storage))) as batch:
        start, end, _ = _spans(storage, batch)[field]
        width.set(width.get().max(end - start))
    return width.get()


def by_batch(storage: Storage, field: int) -> tuple[Value, Value]:
    """A new buffer with one row for each batch, padded with zeros, and the length of a row."""
    b, source = storage.b, storage.buffers[field]
    count, width = product(b, batch_sizes(storage)), _width(storage, field)
    is_positions = field in layout_of(storage.encoding).positions.values()
    rows = b.alloc(source.element_type, count * width, 0)
    with b.for_(0, count) as batch:
        start, end, base = _spans(storage, batch)[field]
        with b.for_(0, end - start) as slot:
            item = source[start + slot]
            rows[batch * width + slot] = item - base.from_index(item.type) if is_positions else item
    return rows, width


def joined(encoding: Encoding, sizes: Sequence[Value], rows: Sequence[Value], measure: Measure) -> list[Value]:
    """New buffers with the used part of each row, end to end. `measure` checks one batch, and gives those lengths."""
    b, fields = rows[0].b, layout_of(encoding).fields
    count = product(b, [level.size(sizes) for level in encoding.levels[: batch_depth(encoding)]])
    buffers = [b.alloc(x.element_type, x.length + 1, 0) for x in rows]
    ends = [b.variable(0) for _ in rows]
    with b.for_(0, count) as batch:
        widths = [x.length // count for x in rows]
        lengths = measure([b.window(x, batch * width, width) for x, width in zip(rows, widths)])
        starts = [end.get() for end in ends]
        for number, (source, width, target, length) in enumerate(zip(rows, widths, buffers, lengths)):
            is_positions = number < len(fields) and fields[number].kind == "positions"
            # The coordinates that positions point into are the next buffer.
            base = starts[number + 1] // fields[number + 1].stride if is_positions else None
            shared = encoding.levels[fields[number].level].type.position_count(0) if is_positions else 0
            with b.for_(0, length) as slot:
                item = source[batch * width + slot]
                if base is not None:
                    message = f"the number of entries does not fit posWidth = {encoding.pos_width}"
                    b.require(item.to_index() + base <= fields[number].limit, WidthError, message)
                    item += base.from_index(item.type)
                target[starts[number] + slot] = item
            ends[number].add(length - shared)
    extra = [encoding.levels[x.level].type.position_count(0) if x.kind == "positions" else 0 for x in fields]
    return [b.realloc(buffer, end.get() + more) for buffer, end, more in zip(buffers, ends, (*extra, 0))]
