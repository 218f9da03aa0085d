"""The loop nest of a kernel, which feeds a sink."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from sparsa.emit.binding import Binder
from sparsa.emit.evaluation import Evaluator, Surroundings, Term
from sparsa.emit.iterate.coiteration import Loop, Window
from sparsa.emit.reduction import Reducer
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.assembly import Assembly
from sparsa.emit.storage import Storage
from sparsa.emit.vector.lanes import Index
from sparsa.ir.builder import Builder
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value
from sparsa.kernel.plan import Plan

type Compute = Callable[[Value], Term]
"""Takes an entry's value so far. Gives its new value, and whether anything contributed to it."""


class Sink:
    """Takes the entries of the result."""

    @property
    def overwrites(self) -> bool:
        """Whether writing an entry twice is the same as writing it once."""
        return False

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        """Wraps all that runs inside `depth` loops, and gives the sink to use there.

        `bound` gives an upper bound on the iterations of the next loop.
        """
        yield self

    def update(self, scope: Scope, compute: Compute) -> None:
        """Writes the one entry, or vector of entries, that `scope` names."""
        raise NotImplementedError

    def update_all(self, entries: Sequence[tuple[Scope, Compute]]) -> None:
        """Writes a batch. A load waits for the addresses of earlier stores, so a sink may read for all first."""
        for scope, compute in entries:
            self.update(scope, compute)


class Nest:
    """Emits the loops of a plan: those over the result itself, and those that only reduce through its `Reducer`."""

    def __init__(
        self, b: Builder, plan: Plan, inputs: Sequence[Storage], sizes: Sequence[Value], surroundings: Surroundings
    ) -> None:
        self.b = b
        self.plan = plan
        self.kernel = plan.space.kernel
        self.inputs = inputs
        self.sizes = tuple(sizes)
        """The sizes of the result."""
        self.encoding = self.kernel.output.encoding
        self.level_sizes = [b.operand(level.size(sizes)) for level in self.encoding.levels]
        self.binder = Binder(b, plan, inputs, [*(storage.sizes for storage in inputs), sizes])
        self.evaluator = Evaluator(b, plan, surroundings)
        self.reducer = Reducer(self.binder, self.evaluator)

    def assembly(self) -> Assembly:
        """For a sparse result."""
        return Assembly(self.b, self.encoding, self.sizes, self.kernel.output.element, self.kernel.hints.narrow)

    def indices(self, scope: Scope, levels: slice = slice(None)) -> list[Index]:
        """The result's coordinates on these levels."""
        return [self.binder.index(scope, subscript) for subscript in self.plan.space.levels[-1][levels]]

    def coordinates(self, scope: Scope, levels: slice = slice(None)) -> list[Value]:
        """As `indices`, for levels that no vector loop runs over."""
        return [index for index in self.indices(scope, levels) if isinstance(index, Value)]

    def run(self, sink: Sink, window: Window | None = None) -> None:
        """Emits the loops, with the outermost one limited to `window`."""
        with self.binder.root() as scope:
            self._descend(scope, 0, sink, window)

    def entries_of(self, storage: Storage, window: Window | None) -> Window:
        """The positions of the values in `window`, for the one sparse input, whose first level is the first loop."""
        with self.binder.root() as scope:
            loop = Loop(self.binder, scope, 0, window)
        outer = loop.cursors[0] if loop.cursors else loop
        return storage.first_leaf(0, outer.start), storage.first_leaf(0, outer.end)

    def _descend(self, scope: Scope, depth: int, sink: Sink, window: Window | None = None) -> None:
        cell_depth = self.plan.output.cell_depth
        if depth == cell_depth or depth > self.plan.innermost:
            self._update(scope, sink, partial(self.reducer.reduce, scope, depth, window=window))
            return
        unroll = self.plan.unrolls.get(self.plan.order[depth])
        if unroll is not None and unroll.is_whole:
            self._update_block(scope, sink, unroll.factor)
            return
        loop = Loop(self.binder, scope, depth, window)
        with sink.enclose(scope, depth, loop.bound) as inner, self._shared_out(loop, depth):
            if unroll is not None and not loop.is_innermost:
                self._jam(loop, inner, unroll.factor)
                return
            if unroll is not None:
                with loop.in_batches(unroll.factor) as scopes:
                    inner.update_all([(scope, partial(self.evaluator.step, scope)) for scope in scopes])
            loop.run(lambda scope: self._descend(scope, depth + 1, inner))

    def _update(self, scope: Scope, sink: Sink, compute: Compute) -> None:
        with sink.enclose(scope, self.plan.output.cell_depth, lambda: self.b.constant(1)) as inner:
            inner.update(scope, compute)

    def _update_block(self, scope: Scope, sink: Sink, extent: int) -> None:
        """One walk reduces into all rows of a block:  for p:  s0 += A[p, 0, :] . x;  s1 += A[p, 1, :] . x;  ..."""
        for number, term in enumerate(self.reducer.reduce_block(scope, extent)):
            with self.reducer.member(scope, number) as member:
                self._update(member, sink, partial(self._merged, term))

    def _merged(self, part: Term, previous: Value) -> Term:
        return Term(self.evaluator.merge(previous, part.value), part.present)

    def _jam(self, loop: Loop, sink: Sink, factor: int) -> None:
        """Reduces several entries in one run of the innermost loop, so that they share its loads.

        for j by 4:  for k in vectors:  u = U[k];  s0 += u * V[j, k];  ...;  s3 += u * V[j + 3, k]
        """
        assert self.plan.vectors is not None
        with loop.in_groups(factor) as group:
            scopes = [scope for scope, _ in group]
            terms = self.reducer.lanewise(
                scopes, Loop(self.binder, scopes[0], len(self.plan.order) - 1), self.plan.vectors
            )
            # A short group repeats its last entry. The repeats change nothing, and are stored first.
            for (scope, is_real), term in reversed(list(zip(group, terms))):
                self._update(scope, sink, partial(self._combined, term.value, is_real | sink.overwrites))

    def _combined(self, term: Value, is_real: Value, previous: Value) -> Term:
        return Term(self.evaluator.combine(previous, term), is_real)

    @contextmanager
    def _shared_out(self, loop: Loop, depth: int) -> Iterator[None]:
        if depth != self.plan.inner_threads:
            yield
            return
        threads = self.b.call("sparsa.core.thread_count", (), [INDEX])[0]
        parts = (loop.bound() // self.plan.tuning.inner_grain).min(threads).max(1)
        with self.b.parallel(parts) as part:
            loop.keep_part(part, parts)
            yield
