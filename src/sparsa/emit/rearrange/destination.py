"""Builds a tensor of any encoding from entries that arrive in the order of its levels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from typing import NamedTuple

from xdsl.ir import Attribute

from sparsa.backend.tuning import Tuning
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.assembly import Assembly
from sparsa.emit.storage import Storage, checked_product, linearize
from sparsa.formats.encoding import Encoding
from sparsa.ir.value import Value, ValueLike

type Coordinates = Mapping[int, Value]
"""By dimension. Partway through a walk, some are missing."""
type Put = Callable[[Coordinates, Value, Value], None]
"""Takes an entry's coordinates, its value, and whether to keep it."""


def empty_appender(assembly: Assembly, room: ValueLike) -> Appender:
    """An appender that owns all of a new tensor, with room for this many values."""
    roots = assembly.allocate(0, assembly.roots + 1)
    assembly.b.fill(roots, 0)
    return Appender.starting(assembly, roots, room)


class Destination(NamedTuple):
    """The tensor that a move is to build."""

    encoding: Encoding
    sizes: Sequence[Value]
    element: Attribute
    tuning: Tuning
    is_narrow: bool = False
    """Every extent is known to be below 2^31."""
    keeps_zeros: bool = True
    takes_any_order: bool = False
    """The encoding is a list with no promise of order, so sources of any encoding can fill it."""


class EntryWriter:
    """Fills a `Destination`. `expected` is a guess at the number of entries, as f64. A dense one needs all of them."""

    def __init__(self, destination: Destination, expected: Value) -> None:
        b, encoding, element = expected.b, destination.encoding, destination.element
        self.b, self.destination, self.encoding, self.sizes = b, destination, encoding, tuple(destination.sizes)
        self.appender: Appender | None = None
        if encoding.is_dense:
            self.values = b.alloc(element, checked_product(b, self.sizes))
            return
        room = expected.min(destination.tuning.most_reserved).float_to_index()
        self.appender = empty_appender(Assembly(b, encoding, self.sizes, element, destination.is_narrow), room)

    def _levels(self, coordinates: Coordinates) -> list[Value]:
        """The coordinates of as many leading levels as are known."""
        return [coordinates[dim] for dim in takewhile(coordinates.__contains__, self.encoding.dim_order)]

    @contextmanager
    def entries(self, known: Coordinates, bound: Value) -> Iterator[Put]:
        """Takes up to `bound` entries that share the coordinates `known`."""
        appender, leading = self.appender, self._levels(known)

        def put(at: Coordinates, value: Value, is_kept: Value) -> None:
            write(at, value, is_kept if self.destination.keeps_zeros else is_kept & value.ne(0))

        with ExitStack() as fiber:
            if appender is None or appender.assembly.block:
                write = self._store
            elif len(leading) < appender.groups[-1].levels.start:
                write = self._append_alone
            else:
                write = self._append
                fiber.enter_context(appender.fiber(leading, bound))
            yield put

    def _store(self, at: Coordinates, value: Value, is_kept: Value) -> None:
        with self.b.when(is_kept):
            if self.appender is None:
                sizes = [self.sizes[dim] for dim in self.encoding.dim_order]
                position = linearize(self._levels(at), sizes, self.b.constant(0))
                assert isinstance(position, Value)
                self.values[position] = value
            else:
                position = self.appender.insert(self._levels(at))
                self.appender.values[position] = value

    def _append(self, at: Coordinates, value: Value, is_kept: Value) -> None:
        assert self.appender is not None
        last = len(self.appender.groups) - 1
        self.appender.values[self.appender.counts[last].get()] = value
        self.appender.write(last, self._levels(at), is_kept)

    def _append_alone(self, at: Coordinates, value: Value, is_kept: Value) -> None:
        assert self.appender is not None
        # The coordinates of an entry that is not kept may lie outside the tensor.
        with self.b.when(is_kept), self.appender.fiber(self._levels(at), self.b.constant(1)):
            self._append(at, value, self.b.flag(True))

    def finish(self) -> Storage:
        return Storage(self.encoding, self.sizes, (self.values,)) if self.appender is None else self.appender.finish()
