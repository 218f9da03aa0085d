"""Emits a kernel's scalar body at one point of the nest, on scalars or vectors."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

from xdsl.dialects.builtin import VectorType
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, Region, SSAValue

from sparsa.emit.scope import Scope
from sparsa.emit.vector.lanes import Lanes
from sparsa.ir import types
from sparsa.ir.attributes import integer_of
from sparsa.ir.builder import Builder
from sparsa.ir.enums import FastMathAttr, keyword
from sparsa.ir.scalar_table import Rule
from sparsa.ir.value import Value
from sparsa.kernel.body import is_speculatable
from sparsa.kernel.plan import Plan
from sparsa.kernel.presence import presence_under
from sparsa.kernel.scalar_ops import (
    SEMIRING_CASES,
    SemiringCase,
    addition_of,
    cases_of,
    deciding_operands,
    identity_of,
    is_arithmetic,
    rule_of,
    zeros_of,
)

_CONTRACT = {"fastmath": FastMathAttr([FastMathFlag.ALLOW_CONTRACT])}
_REASSOCIATE = {"fastmath": FastMathAttr([FastMathFlag.REASSOC, FastMathFlag.NO_SIGNED_ZEROS])}


class Surroundings(Protocol):
    """The function around a kernel."""

    def scalar(self, value: SSAValue) -> Value:
        """A value that the body takes from outside."""
        ...

    def replay(self, op: Operation, inner: Mapping[SSAValue, Value]) -> Sequence[Value]:
        """Emits an op that is not arithmetic. `inner` has the body's values that it uses."""
        ...


class Term(NamedTuple):
    """A value of the body, and whether it is present. Where it is not, `value` is arbitrary."""

    value: Value
    present: Value

    def or_else(self, absent: complex = 0) -> Value:
        return self.value.b.select(self.present, self.value, absent, is_unpredictable=True)


type Terms = dict[SSAValue, Term]


class Evaluator:
    """Emits the body of one kernel, and the steps of its reduction."""

    def __init__(self, b: Builder, plan: Plan, surroundings: Surroundings) -> None:
        self.b = b
        self.kernel = plan.space.kernel
        self.body = self.kernel.body
        self.surroundings = surroundings
        self.element = self.kernel.output.element
        combiner = self.body.combiner
        self._contracted: set[object] = set()
        if plan.contracts and combiner is not None and combiner.merge == "arith.addf":
            self._contracted = {combiner.op, combiner.term.owner}

    def term(self, scope: Scope, previous: Value | None = None) -> Term:
        """What the body contributes: the combiner's term, or else the new value given `previous`."""
        b, body = self.b, self.body
        terms: Terms = {}
        for argument, operand in self.kernel.arguments.items():
            place = scope.places[operand]
            terms[argument] = Term(b.constant(0, argument.type) if place.value is None else place.value, place.present)
        if body.previous is not None and previous is not None:
            terms[body.previous] = self._everywhere(previous)
        *ops, _ = body.block.ops
        self._run([op for op in ops if body.combiner is None or op is not body.combiner.op], terms, scope)
        value, present = self._lookup(terms, body.combiner.term if body.combiner else body.root)
        return Term(value, b.flag(True) if scope.is_admitted and body.is_exact else present)

    def step(self, scope: Scope, previous: Value) -> Term:
        """The result after this point has contributed."""
        value, present = self.term(scope, previous)
        return Term(self.combine(previous, value) if self.body.combiner else value, present)

    def combine(self, previous: Value, term: Value) -> Value:
        combiner = self.body.combiner
        assert combiner is not None
        operands = (term, previous) if combiner.op.operands[0] is combiner.term else (previous, term)
        if combiner.identity is not None:
            return self._region(combiner.op.regions[0], operands, {}, None)
        return self._clone(combiner.op, operands)[0]

    @property
    def merges_duplicates(self) -> bool:
        """Whether entries that coincide are duplicates in an input, and not partial results of a reduction."""
        return self.body.combiner is None and not self.kernel.reductions

    def merge(self, earlier: Value, later: Value) -> Value:
        """Joins two partial results for one entry. Without a reduction, they are duplicates."""
        combiner = self.body.combiner
        if combiner is None:
            return earlier.apply(addition_of(self.element), later) if self.merges_duplicates else later
        if combiner.merge is None:
            return self.combine(earlier, later)
        earlier, later = self.b.unify(earlier, later)
        return self.b.value(combiner.merge, (earlier, later), earlier.type, _CONTRACT if self._contracted else {})

    def merge_lanes(self, partial: Value) -> Value:
        combiner = self.body.combiner
        assert combiner is not None and combiner.merge is not None
        name = combiner.merge.removeprefix("arith.")
        kind = keyword("vector.kind", name if name.startswith(("min", "max")) else name[:-1])
        properties = {"kind": kind, **({} if types.is_integer(self.element) else _REASSOCIATE)}
        return self.b.value("vector.reduction", (partial,), self.element, properties)

    def neutral(self) -> Value:
        """The partial result that changes nothing when it is merged, but for the sign of a zero."""
        combiner = self.body.combiner
        assert combiner is not None and combiner.merge is not None
        return self.b.constant(identity_of(combiner.merge, self.element), self.element)

    def fresh(self) -> Value:
        """What an entry of a sparse result holds before anything contributes to it."""
        combiner = self.body.combiner
        if combiner is None or combiner.identity is None:
            return self.b.constant(0, self.element)
        identity = combiner.identity
        if isinstance(identity.owner, Operation) and identity.owner.parent is self.body.block:
            return self._clone(identity.owner, [self.surroundings.scalar(x) for x in identity.owner.operands])[0]
        return self.surroundings.scalar(identity)

    def _everywhere(self, value: Value) -> Term:
        return Term(value, self.b.flag(True))

    def _lookup(self, terms: Terms, value: SSAValue) -> Term:
        return terms.get(value) or self._everywhere(self.surroundings.scalar(value))

    def _run(self, ops: Sequence[Operation], terms: Terms, scope: Scope | None) -> None:
        for op in ops:
            terms.update(zip(op.results, self._evaluate(op, terms, scope)))

    def _region(self, region: Region, arguments: Sequence[Value], outer: Terms, scope: Scope | None) -> Value:
        terms = outer | {name: self._everywhere(value) for name, value in zip(region.block.args, arguments)}
        *ops, terminator = region.block.ops
        self._run(ops, terms, scope)
        return self._lookup(terms, terminator.operands[0]).or_else()

    def _evaluate(self, op: Operation, terms: Terms, scope: Scope | None) -> Sequence[Term]:
        if op.name == "linalg.index":
            assert scope is not None
            index = scope.indices[integer_of(op, "dim")]
            return [self._everywhere(index.as_vector() if isinstance(index, Lanes) else index)]
        if op.name in SEMIRING_CASES:
            return [self._semiring(op, terms, scope)]
        if is_arithmetic(op):
            return self._arithmetic(op, terms)
        inner = {x: terms[x].or_else() for nested in op.walk() for x in nested.operands if x in terms}
        return [self._everywhere(value) for value in self.surroundings.replay(op, inner)]

    def _arithmetic(self, op: Operation, terms: Terms) -> Sequence[Term]:
        rule, operands = rule_of(op), [self._lookup(terms, x) for x in op.operands]
        # An operand without which the result is absent needs no zero to stand in for it.
        required = {Rule.INTERSECTS: len(operands), Rule.FOLLOWS_FIRST: 1}.get(rule, 0)
        zeros = zeros_of(op) if rule is Rule.UNITES else [0] * len(operands)
        values = [x.value if n < required else x.or_else(zeros[n]) for n, x in enumerate(operands)]
        flags = [operands[op.operands.index(x)].present for x in deciding_operands(op)]
        present = presence_under(rule, flags, self.b.flag(True), Value.__and__, Value.__or__)
        return [Term(value, present) for value in self._clone(op, values)]

    def _clone(self, op: Operation, operands: Sequence[Value]) -> list[Value]:
        b = self.b
        lanes = next((x.lanes for x in operands if x.lanes), None)
        result_types: Sequence[Attribute] = op.result_types
        # A body that has vectors of its own runs one point at a time.
        if lanes is not None and not any(isinstance(type, VectorType) for type in op.operand_types):
            operands = [b.broadcast(operand, lanes) for operand in operands]
            result_types = [types.vector(type, lanes) for type in result_types]
        properties = (
            op.properties | _CONTRACT if op in self._contracted and "fastmath" in op.properties else op.properties
        )
        return b.results(b.op(op.name, operands, result_types, properties, attributes=op.attributes))

    def _semiring(self, op: Operation, terms: Terms, scope: Scope | None) -> Term:
        """The value of whichever case of the op applies; they exclude each other."""
        b, operands = self.b, [self._lookup(terms, x) for x in op.operands]
        is_select = op.name == "sparse_tensor.select"

        def compute(case: SemiringCase) -> Value:
            region, values = op.regions[case.region], [operands[n].value for n in case.present]
            return self._region(region, values, terms, scope) if region.blocks else values[0]

        value, present = b.constant(0, types.I1 if is_select else op.results[0].type), b.flag(False)
        for case in cases_of(op):
            flags = [operands[n].present for n in case.present] + [~operands[n].present for n in case.absent]
            applies = reduce(Value.__and__, flags)
            if applies.constant == 0:
                continue
            if is_speculatable(op):
                value = compute(case) if present.constant == 0 else b.select(applies, compute(case), value)
            else:
                chosen = b.variable(value)
                with b.when(applies):
                    chosen.set(compute(case))
                value = chosen.get()
            present |= applies
        return Term(operands[0].value, present & value) if is_select else Term(value, present)
