"""The loops that only reduce: they keep an entry of the result in registers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import reduce

from sparsa.emit.binding import Binder
from sparsa.emit.evaluation import Evaluator, Term
from sparsa.emit.iterate.coiteration import Loop, Window
from sparsa.emit.scope import Scope
from sparsa.emit.vector.lanes import picked
from sparsa.ir.value import Value
from sparsa.kernel.plan import Tail, Unroll, Vectors


class _Sum:
    """An entry's value so far. Where the innermost loop runs in vectors, more of it may wait in `lanes`."""

    def __init__(self, start: Value, lanes: Value | None) -> None:
        b = start.b
        self.total, self.has_any = b.variable(start), b.variable(b.flag(False))
        self.lanes = None if lanes is None else b.variable(lanes)

    def set(self, value: Value, present: Value) -> None:
        self.total.set(value)
        self.has_any.set(self.has_any.get() | present)


class Reducer:
    """Emits  total = previous;  for k: total = combine(total, term)  in scalars, in lanes, or for a whole block."""

    def __init__(self, binder: Binder, evaluator: Evaluator) -> None:
        self.b, self.plan, self.binder, self.evaluator = binder.b, binder.plan, binder, evaluator

    def reduce(self, scope: Scope, depth: int, previous: Value, window: Window | None = None) -> Term:
        """The entry's value after the loops from `depth` on."""
        if depth > self.plan.innermost:
            return self.evaluator.step(scope, previous)
        entry = self._open(scope, depth, previous)
        self._accumulate(scope, depth, [entry], window)
        return self._close(entry)

    def reduce_block(self, scope: Scope, extent: int) -> list[Term]:
        """The partial result of each step of the jammed loop."""
        depth = self.plan.output.cell_depth
        entries = [self._open(scope, depth, self.evaluator.neutral()) for _ in range(extent)]
        self._accumulate(scope, depth, entries)
        return [self._close(entry) for entry in entries]

    def member(self, scope: Scope, number: int) -> AbstractContextManager[Scope]:
        """One step of the jammed loop."""
        variable = self.plan.order[self.plan.output.cell_depth - 1]
        return self.binder.settle(scope.with_index(variable, self.b.constant(number)))

    def _open(self, scope: Scope, depth: int, start: Value) -> _Sum:
        vectors, lanes = self.plan.vectors, None
        if vectors is not None and vectors.keeps_lanes and depth < self.plan.innermost:
            lanes = self.b.broadcast(self.evaluator.neutral(), vectors.lanes)
        return _Sum(self.b.broadcast(start, scope.lanes and scope.lanes.count), lanes)

    def _close(self, entry: _Sum) -> Term:
        value = entry.total.get()
        if entry.lanes is not None:
            value = self.evaluator.combine(value, self.evaluator.merge_lanes(entry.lanes.get()))
        return Term(value, entry.has_any.get())

    def _accumulate(self, scope: Scope, depth: int, entries: Sequence[_Sum], window: Window | None = None) -> None:
        b, evaluator, entry = self.b, self.evaluator, entries[0]
        if len(entries) > 1 and depth > self.plan.output.cell_depth:
            for number, entry in enumerate(entries):
                with self.member(scope, number) as member:
                    self._accumulate(member, depth, [entry])
        elif depth <= self.plan.innermost:
            self._run(Loop(self.binder, scope, depth, window), depth, entries)
        elif scope.stored_lanes is not None:
            term, present = evaluator.term(scope)
            term = b.select(scope.stored_lanes & present, term, evaluator.neutral())
            entry.set(evaluator.combine(entry.total.get(), term), b.flag(True))
        else:
            entry.set(*self._step(scope, entry.total.get()))

    def _run(self, loop: Loop, depth: int, entries: Sequence[_Sum]) -> None:
        evaluator, entry, unroll = self.evaluator, entries[0], self.plan.unrolls.get(loop.variable)
        if loop.vectors is not None and entry.lanes is not None:
            (part,) = self._in_lanes([loop.scope], loop, loop.vectors, entry.lanes.get())
            assert part.lanes is not None
            entry.lanes.set(part.lanes.get())
            has_scalars = loop.vectors.tail is Tail.SCALAR and (loop.end % loop.vectors.lanes).constant != 0
            total = evaluator.combine(entry.total.get(), part.total.get()) if has_scalars else entry.total.get()
            entry.set(total, part.has_any.get())
        elif loop.vectors is not None:
            ((term, present),) = self.lanewise([loop.scope], loop, loop.vectors)
            entry.set(evaluator.combine(entry.total.get(), term), present)
        elif unroll is not None and unroll.is_whole and loop.scope.lanes is None:
            part = _Sum(evaluator.neutral(), None)
            loop.run(lambda inner: self._accumulate(inner, depth + 1, [part]))
            entry.set(evaluator.merge(entry.total.get(), part.total.get()), part.has_any.get())
        else:
            if unroll is not None and not unroll.is_whole:
                self._sum_batches(loop, entry, unroll)
            loop.run(lambda inner: self._accumulate(inner, depth + 1, entries))

    def _sum_batches(self, loop: Loop, entry: _Sum, unroll: Unroll) -> None:
        """In a tile of one register, where each addition would wait for the last: total += (t0 + t1) + t2 + t3."""
        vectors, lanes, evaluator = self.plan.vectors, loop.scope.lanes, self.evaluator
        if vectors and lanes and lanes.count == vectors.lanes and lanes.overlap is None and lanes.mask is None:
            with loop.in_batches(unroll.factor, unroll.shortest) as scopes:
                terms = [evaluator.term(scope) for scope in scopes]
                values = [self.b.select(present, value, evaluator.neutral()) for value, present in terms]
                has_any = reduce(Value.__or__, (present for _, present in terms))
                entry.set(evaluator.combine(entry.total.get(), reduce(evaluator.merge, values)), has_any)

    def _step(self, scope: Scope, total: Value) -> Term:
        evaluator, combiner = self.evaluator, self.evaluator.body.combiner
        if combiner is None or combiner.merge not in ("arith.addf", "complex.add"):
            value, present = evaluator.step(scope, total)
            return Term(self.b.select(present, value, total), present)
        # Choosing the term keeps the choice out of the chain of additions.
        term = evaluator.term(scope)
        return Term(evaluator.combine(total, term.or_else()), term.present)

    def lanewise(self, scopes: Sequence[Scope], loop: Loop, vectors: Vectors) -> list[Term]:
        """Runs the innermost loop once for all of `scopes`, with one partial result a lane.

        Gives the merged terms of each scope, which are neutral if it had none.
        """
        evaluator, neutral = self.evaluator, self.evaluator.neutral()
        hoisted = [self._hoist_factors(scope) for scope in scopes]
        parts = self._in_lanes([scope for scope, _ in hoisted], loop, vectors, self.b.broadcast(neutral, vectors.lanes))
        totals, terms = self._merge_lanes([part.lanes.get() for part in parts if part.lanes is not None]), []
        for (_, factors), value, part in zip(hoisted, totals, parts):
            value = evaluator.merge(value, part.total.get()) if vectors.has_scalar_tails else value
            for factor in factors:
                value = self.b.select(part.has_any.get(), value * factor, neutral)
            terms.append(Term(value, part.has_any.get()))
        return terms

    def _in_lanes(self, scopes: Sequence[Scope], loop: Loop, vectors: Vectors, start: Value) -> list[_Sum]:
        """For each scope, the terms of the loop's vectors merged into `start`, and apart, those of its scalars."""
        b, evaluator, neutral = self.b, self.evaluator, self.evaluator.neutral()
        parts = [_Sum(neutral, start) for _ in scopes]

        def take(part: _Sum, scope: Scope) -> None:
            value, present = evaluator.term(scope)
            total, value = part.total, b.select(present, value, neutral)
            if scope.lanes is not None and part.lanes is not None:
                total, value = part.lanes, b.broadcast(value, scope.lanes.count)
                for counted in (scope.lanes.mask, scope.lanes.wanted):
                    value = value if counted is None else b.select(counted, value, neutral)
            elif part.lanes is not None and not vectors.has_scalar_tails:
                # Scalars are rare here. In the first lane, they spare every other segment an addition.
                total, value = part.lanes, b.select(b.lane_numbers(vectors.lanes) < 1, value, neutral)
            total.set(evaluator.merge(total.get(), self._fold(value, vectors.lanes)))
            part.has_any.set(part.has_any.get() | present)

        def body(first: Scope) -> None:
            take(parts[0], first)
            for part, other in zip(parts[1:], scopes[1:]):
                bound = replace(other.with_index(loop.variable, first.indices[loop.variable]), lanes=first.lanes)
                with self.binder.settle(bound) as settled:
                    take(part, settled)

        loop.scope = scopes[0]
        loop.run(body)
        return parts

    def _merge_lanes(self, vectors: Sequence[Value]) -> list[Value]:
        """Merges the lanes of each. Four go through the steps together, with shuffles that stay within four lanes."""
        if len(vectors) != 4 or (vectors[0].lanes or 1) < 4:
            return [self.evaluator.merge_lanes(vector) for vector in vectors]

        def paired(first: Value, second: Value, pattern: Sequence[int], step: int) -> Value:
            count = first.lanes or 1
            lanes = [start + (x if x < 4 else x - 4 + count) for start in range(0, count, 4) for x in pattern]
            return self.evaluator.merge(*(picked(first, second, [x + shift for x in lanes]) for shift in (0, step)))

        halves = [paired(vectors[first], vectors[first + 1], (0, 4, 2, 6), 1) for first in (0, 2)]
        together = self._fold(paired(halves[0], halves[1], (0, 1, 4, 5), 2), 4)
        return [self.b.lane(together, number) for number in range(4)]

    def _hoist_factors(self, scope: Scope) -> tuple[Scope, list[Value]]:
        """Puts 1 in place of each factor of a sum's term that is known already, and gives those factors."""
        factors = []
        for operand in self.evaluator.kernel.factors:
            place = scope.places[operand]
            if place.value is not None and place.present.constant == 1:
                factors.append(place.value)
                scope = scope.with_place(operand, replace(place, value=self.b.constant(1, place.value.type)))
        return scope, factors

    def _fold(self, value: Value, lanes: int) -> Value:
        """Merges the halves of a vector until `lanes` are left."""
        while (count := value.lanes or 1) > lanes:
            low, high = (self.b.shuffle(value, range(start, start + count // 2)) for start in (0, count // 2))
            value = self.evaluator.merge(low, high)
        return value
