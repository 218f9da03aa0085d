"""The loop nest of a kernel, which feeds a sink."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sparsa.dialects.builder import Builder
from sparsa.dialects.control_flow import Variable
from sparsa.dialects.types import INDEX
from sparsa.dialects.value import Value
from sparsa.loops.binding import Binder
from sparsa.loops.coiteration import Loop, Window
from sparsa.loops.evaluation import Evaluator, Surroundings, Term
from sparsa.loops.lanes import Index
from sparsa.loops.schedule import Method, Plan
from sparsa.loops.scope import Scope
from sparsa.loops.storage import Storage

Compute = Callable[[Value], Term]
"""Takes an entry's value so far. Gives its new value, and whether anything contributed to it."""


class Sink:
    """Takes the entries of the result."""

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        """Wraps all that runs inside `depth` loops, and gives the sink to use there.

        `bound` gives an upper bound on the iterations of the next loop.
        """
        yield self

    def update(self, scope: Scope, compute: Compute) -> None:
        """Writes the one entry, or vector of entries, that `scope` names."""
        raise NotImplementedError


class Nest:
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

    def _descend(self, scope: Scope, depth: int, sink: Sink, window: Window | None = None) -> None:
        if depth == self.plan.output.cell_depth:
            with sink.enclose(scope, depth, lambda: self.b.constant(1)) as inner:
                inner.update(scope, lambda previous: self._reduce(scope, depth, previous, window))
            return
        loop = Loop(self.binder, scope, self.plan.order[depth], window)
        with sink.enclose(scope, depth, loop.bound) as inner, self._shared_out(loop, depth):
            self._run_loop(loop, depth, lambda scope: self._descend(scope, depth + 1, inner))

    @contextmanager
    def _shared_out(self, loop: Loop, depth: int) -> Iterator[None]:
        if depth != self.plan.inner_threads:
            yield
            return
        threads = self.b.call("sparsa.core.thread_count", (), [INDEX])[0]
        parts = (loop.bound() // self.plan.inner_grain).min(threads).max(1)
        with self.b.parallel(parts) as part:
            loop.keep_part(part, parts)
            yield

    def _run_loop(self, loop: Loop, depth: int, body: Callable[[Scope], None]) -> None:
        plan, is_innermost = self.plan, depth == len(self.plan.order) - 1
        # Where a miss costs only a store that the next entry overwrites, a branch would cost more.
        is_cheap = depth >= plan.output.cell_depth or (
            plan.output.method is Method.APPEND and plan.output.ordered_depth == len(plan.order)
        )
        knows_presence = self.kernel.body.combiner is not None or self.kernel.body.previous is None
        loop.run(body, is_innermost, is_innermost and is_cheap and knows_presence and self.kernel.body.is_arithmetic)

    def _reduce(self, scope: Scope, depth: int, previous: Value, window: Window | None) -> Term:
        b = self.b
        if depth == len(self.plan.order):
            return self.evaluator.step(scope, previous)
        total = b.variable(b.broadcast(previous, scope.lanes and scope.lanes.count))
        has_any = b.variable(b.flag(False))
        self._accumulate(scope, depth, total, has_any, window)
        return Term(total.get(), has_any.get())

    def _accumulate(
        self, scope: Scope, depth: int, total: Variable, has_any: Variable, window: Window | None = None
    ) -> None:
        b = self.b
        if depth == len(self.plan.order) and scope.stored_lanes is not None:
            value, present = self.evaluator.term(scope)
            term = b.select(scope.stored_lanes & present, value, self.evaluator.neutral())
            total.set(self.evaluator.combine(total.get(), term))
            has_any.set(True)
            return
        if depth == len(self.plan.order):
            value, present = self.evaluator.step(scope, total.get())
            total.set(b.select(present, value, total.get()))
            has_any.set(has_any.get() | present)
            return
        loop = Loop(self.binder, scope, self.plan.order[depth], window)
        if loop.vectors is None:
            self._run_loop(loop, depth, lambda scope: self._accumulate(scope, depth + 1, total, has_any))
        else:
            self._accumulate_lanes(loop, depth, loop.vectors.lanes, total, has_any)

    def _accumulate_lanes(self, loop: Loop, depth: int, lanes: int, total: Variable, has_any: Variable) -> None:
        """Keeps one partial result a lane, and joins them after the loop."""
        b, evaluator = self.b, self.evaluator
        neutral = evaluator.neutral()
        partial = b.variable(b.broadcast(neutral, lanes))

        def body(scope: Scope) -> None:
            if scope.lanes is None:
                self._accumulate(scope, depth + 1, total, has_any)
                return
            value, present = evaluator.term(scope)
            value = b.select(present, b.broadcast(value, scope.lanes.count), neutral)
            if scope.lanes.mask is not None:
                value = b.select(scope.lanes.mask, value, neutral)
            partial.set(evaluator.merge(partial.get(), self._fold(value, lanes)))
            has_any.set(has_any.get() | present)

        self._run_loop(loop, depth, body)
        total.set(evaluator.combine(total.get(), evaluator.merge_lanes(partial.get())))

    def _fold(self, value: Value, lanes: int) -> Value:
        """Merges the halves of a vector until `lanes` are left."""
        while (count := value.lanes or 1) > lanes:
            low, high = (self.b.shuffle(value, range(start, start + count // 2)) for start in (0, count // 2))
            value = self.evaluator.merge(low, high)
        return value
