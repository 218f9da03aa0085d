"""Follows the inputs down their levels as the loops bind variables."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sparsa.emit import sampling
from sparsa.emit.iterate.cursor import Cursor
from sparsa.emit.iterate.position_table import PositionTable
from sparsa.emit.scope import Place, Scope
from sparsa.emit.storage import Storage
from sparsa.emit.vector import lanes
from sparsa.emit.vector.lanes import Index
from sparsa.emit.vector.strips import Tiles, tiles
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Derived, Subscript
from sparsa.kernel.plan import Plan, Tail
from sparsa.kernel.presence import evaluate


class Binder:
    """Keeps each input's place in step with the bound variables. `sizes` has the inputs' sizes, then the result's."""

    def __init__(self, b: Builder, plan: Plan, inputs: Sequence[Storage], sizes: Sequence[Sequence[Value]]) -> None:
        self.b = b
        self.plan, self.tuning = plan, plan.tuning
        self.space = plan.space
        self.body = plan.space.kernel.body
        self.inputs = inputs
        self.extents: dict[int, Value] = {}
        for variable, extent in self.space.extents.items():
            if isinstance(extent, int):
                self.extents[variable] = b.constant(extent)
            else:
                self.extents[variable] = (sizes[extent.operand][extent.dim] + (extent.divisor - 1)) // extent.divisor

        self.tables: dict[tuple[int, int], PositionTable] = {}
        self.prefetches = b.flag(False)
        self.tiles: Tiles = []
        """The tiles of the vector loop's whole extent, worked out once."""
        self.reach: Value | None = None
        """How far the tails of a walk in vectors may read; see `strips`."""

    @contextmanager
    def root(self) -> Iterator[Scope]:
        """The scope outside all loops."""
        b = self.b
        self.last_lengths = b.variable(0)
        self.tables = {
            (x, level): PositionTable(self.inputs[x], level, self.tuning) for x, level in sorted(self.plan.indexed)
        }
        self.reach = self._reach()
        self.prefetches = self._prefetches()
        if (vectors := self.plan.vectors) is not None and vectors.tail is Tail.OVERLAPPED:
            self.tiles = tiles(b.constant(0), self.extents[vectors.variable], vectors)
        with self.settle(Scope({}, tuple(Place(0, b.constant(0), b.flag(True)) for _ in self.inputs))) as scope:
            yield scope
        b.dealloc(*(table.slots for table in self.tables.values()))

    def _prefetches(self) -> Value:
        b, prefetch = self.b, self.plan.prefetch
        if prefetch is None:
            return b.flag(False)
        addressed = [self.inputs[number].values for number in prefetch.rows_of or (prefetch.operand,)]
        size = sum(values.length * max(1, types.bit_width(values.element_type) // 8) for values in addressed)
        is_wanted = b.variable(b.flag(False))
        with b.when(b.operand(size) >= self.tuning.smallest_prefetched):
            is_wanted.set(~sampling.is_recurrent(self.inputs[prefetch.operand], prefetch.level, self.tuning))
        return is_wanted.get()

    def _reach(self) -> Value | None:
        vectors = self.plan.vectors
        if vectors is None or vectors.tail is not Tail.OVERREAD:
            return None
        (walked,) = [
            storage
            for storage, subscripts in zip(self.inputs, self.space.levels)
            if subscripts and subscripts[-1].bare == vectors.variable and not storage.encoding.levels[-1].type.full
        ]
        if not vectors.samples_lengths:
            return walked.entry_count()
        return self.b.select(sampling.is_irregular(walked, self.tuning), walked.entry_count(), 0)

    def index(self, scope: Scope, subscript: Subscript) -> Index:
        index = subscript.at(scope.indices)
        return self.b.constant(index) if isinstance(index, int) else index

    def presence(self, flags: Sequence[Value]) -> Value:
        return evaluate(self.body.presence, flags, self.b.flag)

    def segment(self, operand: int, place: Place) -> tuple[Value, Value]:
        """The positions of the input's next level; none where the input is absent."""
        b, parent = self.b, place.position
        assert isinstance(parent, Value)
        parent_end = parent + 1 if place.run_end is None else place.run_end
        parents = b.select(place.present, parent, 0), b.select(place.present, parent_end, 0)
        return self.inputs[operand].segment(place.depth, *parents)

    @contextmanager
    def settle(self, scope: Scope, speculates: bool = False) -> Iterator[Scope]:
        """Derives, looks up and loads all that the bound variables allow, and skips what has no result.

        With `speculates`, the body finds out for itself whether it has a result.
        """
        with ExitStack() as guards:
            while ready := [d for d in self.space.derived.values() if self._is_ready(scope, d)]:
                for derived in ready:
                    index, is_wanted = self._derive(scope, derived)
                    guards.enter_context(self.b.when(is_wanted))
                    scope = scope.with_index(derived.variable, index)
            if not speculates:
                scope = self._admit(scope, guards)
            for operand in range(len(self.inputs)):
                scope = self._descend(scope, operand)
            if not speculates:
                scope = self._admit(scope, guards)
            for operand in range(len(self.inputs)):
                scope = self._index(self._load(scope, operand), operand)
            yield scope

    def _is_ready(self, scope: Scope, derived: Derived) -> bool:
        return derived.variable not in scope.indices and scope.knows(derived.source)

    def _derive(self, scope: Scope, derived: Derived) -> tuple[Index, Value]:
        source, is_wanted = self.index(scope, derived.source), self.b.flag(True)
        if not isinstance(source, Value):
            return source, is_wanted
        index = source // derived.divisor
        if derived.modulus:
            index %= derived.modulus
        if derived.is_exact and derived.divisor > 1:
            is_wanted = (source >= 0) & (index * derived.divisor).eq(source)
        if derived.is_bounded:
            is_wanted &= index.within(self.extents[derived.variable])
        return index, is_wanted

    def _admit(self, scope: Scope, guards: ExitStack) -> Scope:
        """Goes on only where the body may have a result. Inputs that it needs are then present."""
        if scope.is_admitted:
            return scope
        guards.enter_context(self.b.when(self.presence([place.present for place in scope.places])))
        for operand, place in enumerate(scope.places):
            if self.space.is_required(operand):
                scope = scope.with_place(operand, replace(place, present=self.b.flag(True), is_valid=True))
        return replace(scope, is_admitted=True)

    def _descend(self, scope: Scope, operand: int) -> Scope:
        storage, subscripts, place = self.inputs[operand], self.space.levels[operand], scope.places[operand]
        while place.depth < len(subscripts) and scope.knows(subscripts[place.depth]):
            level, coordinate = place.depth, self.index(scope, subscripts[place.depth])
            if storage.encoding.levels[level].type.full:
                position = place.position * storage.level_size(level) + coordinate
                place = replace(place, depth=level + 1, position=position, run_end=None)
                # Only the first element of a buffer is sure to exist where the input is absent.
                place = replace(place, is_valid=place.present.constant == 1)
            else:
                assert isinstance(coordinate, Value)
                place, scope = self._search(operand, place, coordinate), replace(scope, is_admitted=False)
        return scope.with_place(operand, place)

    def _index(self, scope: Scope, operand: int) -> Scope:
        """Fills the table of a segment that comes up only once, and that the loops inside hold still."""
        place = scope.places[operand]
        table = self.tables.get((operand, place.depth))
        if table is None or place.indexed is not None:
            return scope
        bound = [loop for loop in self.plan.order if loop in scope.indices]
        is_next = self.space.levels[operand][place.depth].bare == self.plan.order[len(bound)]
        if is_next or not self.space.loops_above(operand, place.depth).issuperset(bound):
            return scope
        return scope.with_place(operand, replace(place, indexed=table.fill(*self.segment(operand, place))))

    def _search(self, operand: int, place: Place, coordinate: Value) -> Place:
        storage, level = self.inputs[operand], place.depth
        if place.indexed is not None:
            return Place(level + 1, *self.tables[operand, level].find(place.indexed, coordinate), is_valid=False)
        cursor = Cursor(storage, level, *self.segment(operand, place), storage.encoding.has_runs(level))
        return Place(level + 1, *cursor.find(coordinate), is_valid=False)

    def _load(self, scope: Scope, operand: int) -> Scope:
        storage, place = self.inputs[operand], scope.places[operand]
        if place.value is not None or place.depth < len(storage.encoding.levels) or place.present.constant == 0:
            return scope
        b, position = self.b, place.position
        if place.is_valid or place.present.constant == 1:
            value = lanes.load(storage.values, position)
        elif isinstance(position, Value):
            value = storage.values[b.select(place.present, position, 0)]
        else:
            loaded = b.variable(b.broadcast(b.constant(0, storage.values.element_type), position.count))
            with b.when(place.present):
                loaded.set(lanes.load(storage.values, position))
            value = loaded.get()
        return scope.with_place(operand, replace(place, value=value))
