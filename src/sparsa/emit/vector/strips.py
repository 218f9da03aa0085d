"""Cuts a range into the loops that cover it: strips of vectors, widest first, and a tail."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from sparsa.emit.vector.lanes import Index, Lanes
from sparsa.ir.value import Value
from sparsa.kernel.plan import Tail, Vectors

type Strips = Iterator[AbstractContextManager[Index]]
"""Enter each before asking for the next."""
type Tiles = list[Callable[[], AbstractContextManager[Index]]]


def strips(start: Value, end: Value, vectors: Vectors | None, reach: Value | None = None) -> Strips:
    """The loops that cover a range. A walk gives its `reach`, the first position that a tail may not read."""
    if vectors is not None and vectors.tail is Tail.OVERLAPPED:
        return (tile() for tile in tiles(start, end, vectors))
    if vectors is not None and reach is not None:
        return _overreading(start, end, vectors, reach)
    return _disjoint(start, end, vectors)


def _disjoint(start: Value, end: Value, vectors: Vectors | None) -> Strips:
    """Each width takes what it can:  for j by 16: ...;  for j by 4: ...;  the rest masked, or one by one."""
    for width in vectors.widths if vectors else ():
        count = start.b.lane_count(width)
        stop = start + (end - start) // count * count
        if (start < stop).constant != 0:
            yield _whole(start, stop, width)
        start = stop
    if (start < end).constant != 0:
        yield _masked(start, end, vectors) if vectors and vectors.tail is Tail.MASKED else _whole(start, end)


def tiles(start: Value, end: Value, vectors: Vectors) -> Tiles:
    """Strips that each take more than half their width, so that the loops inside run as seldom as they can.

    With widths 32, 16 and 8, a range of 45 is [0, 32) and then the halves [32, 40) and [37, 45).
    """
    b, found = start.b, []
    for width in vectors.widths:
        if width == vectors.lanes and (end - start).constant in (None, width):
            is_exact = (end - start).eq(width)
            found.append(partial(_once, Lanes(width, start, b.constant(1)), is_exact))
            start = b.select(is_exact, end, start)
        least = width // 2 + (width != vectors.widths[-1])
        stop = start + (end - start + (width - least)) // width * width
        if (start < stop).constant != 0 and width == vectors.widths[0]:
            found.append(partial(_repeated, start, stop, end, width))
        elif (start < stop).constant != 0:
            found.append(partial(_once, _overlapped(start, end, width), start < stop))
        start = stop.min(end)
    return found if (start < end).constant == 0 else [*found, partial(_whole, start, end)]


def _overlapped(start: Value, end: Value, width: int) -> Lanes:
    return Lanes(width, start, start.b.constant(1), overlap=(start + width - end).max(0))


def _overreading(start: Value, end: Value, vectors: Vectors, reach: Value) -> Strips:
    """Where it may, the last strip is the tail, full or not, which saves the branches on the remainder.

    for p in start..stop by 8:  s += v[p : p + 8]
    s += where(lane < end - stop, v[stop : stop + 8], 0)
    """
    b, (width,) = start.b, vectors.widths
    may_overread = (end + width <= reach) & (start < end)
    with b.when(may_overread):
        stop = start + ((end - 1 - start) & -width)
        yield _whole(start, stop, width)
        yield nullcontext(Lanes(width, stop, b.constant(1), wanted=_first_lanes(end - stop, width, vectors)))
    with b.when(~may_overread):
        yield from _disjoint(start, end, vectors)


@contextmanager
def _whole(start: Value, end: Value, width: int | None = None) -> Iterator[Index]:
    b, is_static = start.b, start.constant is not None and end.constant is not None
    with b.for_(start, end, 1 if width is None else b.lane_count(width), unroll=is_static) as index:
        yield index if width is None else Lanes(width, index, b.constant(1))


@contextmanager
def _once(lanes: Lanes, applies: Value) -> Iterator[Index]:
    with applies.b.when(applies):
        yield lanes


@contextmanager
def _repeated(start: Value, stop: Value, end: Value, width: int) -> Iterator[Index]:
    with start.b.for_(start, stop, width) as first:
        yield _overlapped(first, end, width)


@contextmanager
def _masked(start: Value, end: Value, vectors: Vectors) -> Iterator[Index]:
    b, lanes = start.b, vectors.lanes
    with b.when(start < end):
        rest = end - start
        yield Lanes(lanes, start, b.constant(1), _first_lanes(rest, lanes, vectors))


def _first_lanes(count: Value, lanes: int, vectors: Vectors) -> Value:
    return count.b.first_lanes(count, lanes) if vectors.has_narrow_masks else count.b.lane_numbers(lanes) < count
