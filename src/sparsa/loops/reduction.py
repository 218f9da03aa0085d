"""The loops that only reduce: they keep an entry of the result in registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from sparsa.dialects.control_flow import Variable
from sparsa.dialects.value import Value
from sparsa.loops.binding import Binder
from sparsa.loops.coiteration import Loop, Window
from sparsa.loops.evaluation import Evaluator, Term
from sparsa.loops.schedule import Tail, Vectors
from sparsa.loops.scope import Scope


class _Turns:
    """Partial results that take turns, so that each step need not wait for the one before."""

    def __init__(self, starts: Sequence[Value]) -> None:
        self._variables = [start.b.variable(start) for start in starts]

    def partials(self) -> list[Value]:
        return [variable.get() for variable in self._variables]

    def get(self) -> Value:
        return self._variables[0].get()

    def set(self, value: Value) -> None:
        for variable, following in zip(self._variables, [*self.partials()[1:], value]):
            variable.set(following)


class Reducer:
    def __init__(self, binder: Binder, evaluator: Evaluator) -> None:
        self.b, self.plan, self.binder, self.evaluator = binder.b, binder.plan, binder, evaluator

    def reduce(self, scope: Scope, depth: int, previous: Value, window: Window | None = None) -> Term:
        """The entry's value after the loops from `depth` on."""
        b = self.b
        if depth > self.plan.innermost:
            return self.evaluator.step(scope, previous)
        vectors, lanes = self.plan.vectors, scope.lanes and scope.lanes.count
        alternates = vectors is not None and lanes is not None and lanes <= vectors.alternates_up_to
        starts = (previous, self.evaluator.neutral()) if alternates else (previous,)
        total, has_any = _Turns([b.broadcast(start, lanes) for start in starts]), b.variable(b.flag(False))
        self._accumulate(scope, depth, total, has_any, window)
        return Term(reduce(self.evaluator.merge, total.partials()), has_any.get())

    def _accumulate(
        self, scope: Scope, depth: int, total: _Turns, has_any: Variable, window: Window | None = None
    ) -> None:
        b, evaluator = self.b, self.evaluator
        if depth <= self.plan.innermost:
            loop = Loop(self.binder, scope, depth, window)
            if loop.vectors is None:
                loop.run(lambda inner: self._accumulate(inner, depth + 1, total, has_any))
                return
            ((term, present),) = self.lanewise([scope], loop, loop.vectors)
            value = evaluator.combine(total.get(), term)
        elif scope.stored_lanes is not None:
            term, present = evaluator.term(scope)
            value = evaluator.combine(total.get(), b.select(scope.stored_lanes & present, term, evaluator.neutral()))
            present = b.flag(True)
        else:
            value, present = self._step(scope, total.get())
        total.set(value)
        has_any.set(has_any.get() | present)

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
        b, evaluator, neutral = self.b, self.evaluator, self.evaluator.neutral()
        hoisted = [self._hoist_factors(scope) for scope in scopes]
        partials = [b.variable(b.broadcast(neutral, vectors.lanes)) for _ in scopes]
        scalars = [b.variable(neutral) for _ in scopes]
        has_any = [b.variable(b.flag(False)) for _ in scopes]

        def take(number: int, scope: Scope) -> None:
            value, present = evaluator.term(scope)
            total, value = scalars[number], b.select(present, value, neutral)
            if scope.lanes is not None:
                total, value = partials[number], b.broadcast(value, scope.lanes.count)
                for counted in (scope.lanes.mask, scope.lanes.wanted):
                    value = value if counted is None else b.select(counted, value, neutral)
            total.set(evaluator.merge(total.get(), self._fold(value, vectors.lanes)))
            has_any[number].set(has_any[number].get() | present)

        def body(first: Scope) -> None:
            take(0, first)
            for number, (other, _) in enumerate(hoisted[1:], 1):
                bound = replace(other.with_index(loop.variable, first.indices[loop.variable]), lanes=first.lanes)
                with self.binder.settle(bound) as settled:
                    take(number, settled)

        loop.scope = hoisted[0][0]
        loop.run(body)
        terms = []
        for (_, factors), partial, scalar, present in zip(hoisted, partials, scalars, has_any):
            value = evaluator.merge_lanes(partial.get())
            value = value if vectors.tail is Tail.MASKED else evaluator.merge(value, scalar.get())
            for factor in factors:
                value = b.select(present.get(), value * factor, neutral)
            terms.append(Term(value, present.get()))
        return terms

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
