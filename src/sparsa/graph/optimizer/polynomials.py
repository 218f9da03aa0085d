"""Reads a nest, and the nests that only it reads, as one sum of products.

P = A @ B;  y = P @ x      =>   y[i] = sum_jk A[i,j] * B[j,k] * x[k]
C = X - m;  Y = C @ V      =>   Y[i,k] = sum_j X[i,j] * V[j,k]  -  sum_j m[j] * V[j,k]
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.nests import accumulator, expands, is_sum, is_view
from sparsa.graph.nodes import Node
from sparsa.graph.operations import IndexNest, Subscripts, loops_in
from sparsa.graph.optimizer.estimates import Label
from sparsa.graph.result_format import stores_zeros

MOST_TERMS = 16
MOST_NESTS = 24


class Factor(NamedTuple):
    node: Node
    labels: Subscripts
    is_divisor: bool = False
    is_conjugated: bool = False


class Monomial(NamedTuple):
    sign: int
    factors: tuple[Factor, ...]
    summed: frozenset[Label]
    """A label that no factor has just repeats the product."""


class Widening(NamedTuple):
    """Integers that are computed in `dtype` and then cast. They may be computed in the wider one if none wraps."""

    terms: list[Monomial]
    dtype: np.dtype


class _NotPolynomial(Exception):
    pass


class Polynomial:
    """`root` as `terms`. `absorbed` are the nests that this stands for, and `dtype` holds the values of all of them.

    It has no terms if the root is no such nest. It looks into an operand if `may_absorb` of it and its reader, and
    multiplies sums and differences out if it `distributes`.
    """

    def __init__(self, root: Node, may_absorb: Callable[[Node, Node], bool], distributes: bool = False) -> None:
        self.root, self.path = root, root.path
        self._may_absorb, self._distributes, self._visits = may_absorb, distributes, 0
        self.extents: dict[Label, int] = {}
        self.absorbed: dict[Node, None] = {}
        self.widenings: list[Widening] = []
        self.multiplies_sums = False
        """Whether it multiplies two sums out, after which cancelling costs more digits than in the written order."""
        self.drops_corrections = False
        """Whether some terms were rounded beforehand, so that no extra digits can make up for their cancelling."""
        self._squared: Node | None = None
        self.result = tuple(None if x is None else self._label(n) for x, n in zip(root.nest.result, root.shape))
        self.terms = self._of_nest(root, self.result) or []
        self.operands = tuple({factor.node: None for term in self.terms for factor in term.factors})
        self.dtype = np.result_type(*(accumulator(node.dtype) for node in self.absorbed or [root]))

    def _label(self, extent: int) -> Label:
        self.extents[len(self.extents)] = extent
        return len(self.extents) - 1

    def _of_nest(self, node: Node, labels: Subscripts) -> list[Monomial] | None:
        nest = node.nest
        if node.fill is not None or (node.kind.encoding is not None and not node.is_sparse):
            return None
        if not (nest.combiner is None or is_sum(nest.combiner)):
            return None
        if not loops_in(nest.subscripts) >= nest.loops or any(0 in x.shape for x in (node, *node.operands)):
            return None
        renamed: dict[int | None, Label | None] = {
            loop: label for loop, label in zip(nest.result, labels) if loop is not None
        }
        summed = set()
        for operand, own in zip(node.operands, nest.subscripts):
            for loop, size in zip(own, operand.shape):
                if loop is not None and loop not in renamed:
                    renamed[loop] = self._label(size) if size > 1 else None
                    summed.add(renamed[loop])
        factors = [
            Factor(x, tuple(renamed.get(loop) for loop in own)) for x, own in zip(node.operands, nest.subscripts)
        ]
        before = dict(self.absorbed), list(self.widenings)
        try:
            terms = self._of_expression(nest.body, node, factors)
        except _NotPolynomial:
            self.absorbed, self.widenings = before
            return None
        self.absorbed[node] = None
        return [term._replace(summed=term.summed | (summed - {None})) for term in terms]

    def _of_expression(self, body: Expression, reader: Node, factors: Sequence[Factor]) -> list[Monomial]:
        def terms(child: Expression) -> list[Monomial]:
            return self._of_expression(child, reader, factors)

        match body:
            case ex.Load(operand=number):
                return self._of_operand(factors[number], reader)
            case ex.Cast(operand=inner) if body.dtype.kind in "fc" and inner.dtype.kind in "f" + body.dtype.kind:
                # A sum that is rounded may as well not be, while values that are narrowed on purpose must be.
                if np.can_cast(inner.dtype, body.dtype) or _is_rounded_sum(inner, reader):
                    return terms(inner)
            case ex.Cast(operand=ex.Load(operand=number) as inner):
                if np.can_cast(inner.dtype, body.dtype):
                    return self._widened(factors[number], reader)
            case ex.Cast(operand=ex.FilledIn(value=inner, fill=ex.Number(digits="0"))) if self._distributes:
                return terms(ex.Cast(body.dtype, inner))
            case ex.Cast(operand=ex.Cast(operand=inner) as middle) if np.can_cast(inner.dtype, middle.dtype):
                return terms(ex.Cast(body.dtype, inner))
            case ex.Ufunc(name="multiply", arguments=(left, right)):
                return self._product(terms(left), terms(right))
            case ex.Ufunc(name="square", arguments=(base,)):
                return self._product(*(self._of_base(base, reader, factors) for _ in range(2)))
            case ex.Ufunc(name="absolute", arguments=(value,)) if reader is self._squared:
                return terms(value)
            case ex.Ufunc(name="conjugate", arguments=(value,)):
                return [term._replace(factors=tuple(map(_conjugated, term.factors))) for term in terms(value)]
            case ex.Ufunc(name="negative", arguments=(value,)) if not self.root.is_sparse:
                return [term._replace(sign=-term.sign) for term in terms(value)]
            case ex.Ufunc(name="divide", arguments=(value, divisor)):
                return self._product(terms(value), self._reciprocal(divisor, reader, factors))
            case ex.At(guard=ex.Load() as guard, value=value) if (bare := _without_fill(value, guard)) is not None:
                return terms(bare)
            case ex.At(guard=guard, value=value) if self._is_zero_without(guard, value):
                return terms(value)
            case ex.FilledIn(value=value, fill=ex.Number(digits="0")) if self._distributes:
                return terms(value)
            case ex.Correction(otherwise=value) if self._distributes and reader is not self.root:
                self.drops_corrections = True
                return terms(value)
            case ex.Ufunc(name="add" | "subtract" as name, arguments=(left, right)) if self._distributes:
                sign = 1 if name == "add" else -1
                return _limited([*terms(left), *(term._replace(sign=sign * term.sign) for term in terms(right))])
        raise _NotPolynomial

    def _of_base(self, base: Expression, reader: Node, factors: Sequence[Factor]) -> list[Monomial]:
        """What is squared, for which an absolute value is the value."""
        load = base.value if isinstance(base, ex.FilledIn) else base
        if not isinstance(load, ex.Load) or not _is_magnitude(node := factors[load.operand].node):
            return self._of_expression(base, reader, factors)
        outer, self._squared = self._squared, node
        try:
            return self._of_expression(base, reader, factors)
        finally:
            self._squared = outer

    def _opened_if(self, is_usable: Callable[[list[Monomial]], bool], factor: Factor, reader: Node) -> list[Monomial]:
        before = dict(self.absorbed), list(self.widenings)
        if is_usable(terms := self._of_operand(factor, reader)):
            return terms
        self.absorbed, self.widenings = before
        return _as_term(factor)

    def _widened(self, factor: Factor, reader: Node) -> list[Monomial]:
        """An operand that is cast to a dtype with other arithmetic."""
        dtype = factor.node.dtype
        if dtype.kind not in "iu" or not _has_sum(factor.node):
            return _as_term(factor)
        terms = self._opened_if(lambda terms: dtype.kind == "i" or all(x.sign > 0 for x in terms), factor, reader)
        if any(term.summed or len(term.factors) > 1 for term in terms) or len(terms) > 1 or terms[0].sign < 0:
            self.widenings.append(Widening(terms, dtype))
        return terms

    def _reciprocal(self, divisor: Expression, reader: Node, factors: Sequence[Factor]) -> list[Monomial]:
        """The term that stands for dividing by this, if it is a dense array or an outer product of some."""
        if isinstance(divisor, ex.Cast) and np.can_cast(divisor.operand.dtype, divisor.dtype):
            divisor = divisor.operand
        if not isinstance(divisor, ex.Load) or (factor := factors[divisor.operand]).node.kind.encoding is not None:
            raise _NotPolynomial
        may_open = expands(factor.node) and factor.node.dtype.kind in "fc"
        (term,) = self._opened_if(_is_dense_product, factor, reader) if may_open else _as_term(factor)
        return [term._replace(factors=tuple(x._replace(is_divisor=not x.is_divisor) for x in term.factors))]

    def _product(self, left: list[Monomial], right: list[Monomial]) -> list[Monomial]:
        self.multiplies_sums |= len(left) > 1 and len(right) > 1
        return _limited(
            [Monomial(x.sign * y.sign, x.factors + y.factors, x.summed | y.summed) for x in left for y in right]
        )

    def _is_zero_without(self, guard: Expression, value: Expression) -> bool:
        """Whether the guard only says that the value's own operands are present, as in `A + B`."""
        return self._distributes and _is_union(guard) and set(ex.leaves(guard)) >= _loads(value)

    def _of_operand(self, factor: Factor, reader: Node) -> list[Monomial]:
        node = factor.node
        is_open = isinstance(node.op, IndexNest) and self.path is None and node.path is None
        is_open = is_open and self._visits < MOST_NESTS and (_is_view(node) or self._may_absorb(node, reader))
        if is_open and self._keeps_pattern(node):
            self._visits += 1
            if (terms := self._of_nest(node, factor.labels)) is not None:
                return terms
        return _as_term(factor)

    def _keeps_pattern(self, node: Node) -> bool:
        """Whether the root stores the same entries if this array is never formed."""
        if not self.root.is_sparse or _is_view(node):
            return True
        if node.is_sparse:
            return not stores_zeros(node.encoding, node.shape)
        return not any(operand.is_sparse for operand in node.operands)


def _as_term(factor: Factor) -> list[Monomial]:
    if factor.node.fill is not None or not factor.node.kind.is_canonical:
        raise _NotPolynomial
    return [Monomial(1, (factor,), frozenset())]


def _conjugated(factor: Factor) -> Factor:
    return factor._replace(is_conjugated=factor.node.dtype.kind == "c" and not factor.is_conjugated)


def _has_sum(node: Node) -> bool:
    """Whether the array is a sum, or a view of one."""
    while _is_view(node):
        node = node.operands[0]
    return isinstance(node.op, IndexNest) and node.op.combiner is not None


def _is_dense_product(terms: Sequence[Monomial]) -> bool:
    return len(terms) == 1 and not terms[0].summed and not any(x.node.kind.encoding for x in terms[0].factors)


def _is_magnitude(node: Node) -> bool:
    """Whether the array is the absolute value of a real one."""
    if not isinstance(node.op, IndexNest) or node.op.combiner is not None or len(node.operands) != 1:
        return False
    load = ex.Load(node.dtype, 0)
    forms = ex.apply("absolute", load), ex.apply("absolute", ex.filled(load))
    return node.dtype.kind == "f" and node.op.body in (*forms, ex.at(load, forms[1]))


def _without_fill(value: Expression, guard: ex.Load) -> Expression | None:
    """A multiple of the guard, such as `A / s` or `A ** 2`, with the guard itself in place of its filled value."""
    match value:
        case ex.FilledIn(value=inner) if inner == guard:
            return guard
        case ex.Cast(dtype, inner):
            return (bare := _without_fill(inner, guard)) and ex.Cast(dtype, bare)
        case ex.Ufunc(dtype, "divide" | "square" | "negative" | "conjugate" as name, (first, *others)):
            return (bare := _without_fill(first, guard)) and ex.Ufunc(dtype, name, (bare, *others))
    return None


def _is_view(node: Node) -> bool:
    return isinstance(node.op, IndexNest) and is_view(node)


def _is_rounded_sum(value: Expression, reader: Node) -> bool:
    if isinstance(value, ex.Correction):
        return reader.dtype.itemsize > 2
    source = reader.operands[value.operand].op if isinstance(value, ex.Load) else None
    return isinstance(source, IndexNest) and source.combiner is not None and reader.dtype.itemsize > 2


def _is_union(guard: Expression) -> bool:
    return isinstance(guard, ex.Load) or (isinstance(guard, ex.Either) and all(map(_is_union, guard.children)))


def _loads(value: Expression) -> set[ex.Leaf]:
    return {leaf for leaf in ex.leaves(value) if isinstance(leaf, ex.Load)}


def _limited(terms: list[Monomial]) -> list[Monomial]:
    if len(terms) > MOST_TERMS:
        raise _NotPolynomial
    return terms
