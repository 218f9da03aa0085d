"""Builds a tensor of any encoding from entries that arrive in the order of its levels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile

from xdsl.ir import Attribute

from sparsa.emit.estimates import MOST_RESERVED
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.assembly import Assembly
from sparsa.emit.storage import Storage, checked_product, linearize
from sparsa.formats.encoding import Encoding
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value

Coordinates = Mapping[int, Value]
"""By dimension. Partway through a walk, some are missing."""
Push = Callable[[Coordinates, Value, Value], None]
"""Takes an entry's coordinates, its value, and whether to keep it."""


class Writer:
    def __init__(
        self,
        b: Builder,
        encoding: Encoding,
        sizes: Sequence[Value],
        element: Attribute,
        expected: Value,
        is_narrow: bool,
    ) -> None:
        """`expected` is a guess at the number of entries, as f64."""
        self.b, self.encoding, self.sizes = b, encoding, tuple(sizes)
        self.appender: Appender | None = None
        if encoding.is_dense:
            self.values = b.alloc(element, checked_product(b, self.sizes))
            return
        assembly = Assembly(b, encoding, sizes, element, is_narrow)
        roots = assembly.allocate(0, assembly.roots + 1)
        b.fill(roots, 0)
        self.appender = Appender.starting(assembly, roots, expected.min(MOST_RESERVED).float_to_index())

    def _levels(self, coordinates: Coordinates) -> list[Value]:
        """The coordinates of as many leading levels as are known."""
        return [coordinates[dim] for dim in takewhile(coordinates.__contains__, self.encoding.dim_order)]

    @contextmanager
    def entries(self, known: Coordinates, bound: Value) -> Iterator[Push]:
        """For up to `bound` entries that share the coordinates `known`."""
        appender, leading = self.appender, self._levels(known)
        if appender is None or appender.assembly.block:
            yield self._store
        elif len(leading) < appender.groups[-1].levels.start:
            yield self._append_alone
        else:
            with appender.fiber(leading, bound):
                yield self._append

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
        with self.appender.fiber(self._levels(at), self.b.constant(1)):
            self._append(at, value, is_kept)

    def finish(self) -> Storage:
        return Storage(self.encoding, self.sizes, (self.values,)) if self.appender is None else self.appender.finish()
