"""The plan for one sum of products: each term's factors, and the order in which they are contracted."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from sparsa.graph.operations import ArrayOp, Subscripts
from sparsa.graph.optimizer.costs import CostModel
from sparsa.graph.optimizer.estimates import Extents, Label, Size
from sparsa.graph.optimizer.ordering import Tree, best_order, given_order, steps_in
from sparsa.graph.optimizer.polynomials import Factor, Monomial, Polynomial


class Reference(NamedTuple):
    """A factor of a summand: one of the contraction's operands, or its reciprocal or conjugate."""

    operand: int
    labels: Subscripts
    is_divisor: bool
    is_conjugated: bool


class Summand(NamedTuple):
    coefficient: int
    factors: tuple[Reference, ...]
    order: Tree


class Bound(NamedTuple):
    """An integer temporary that is never formed, and so must not have wrapped around."""

    terms: tuple[tuple[int, tuple[int, ...]], ...]
    """For each, how many products it adds, and of which operands."""
    largest: int


type Repeats = dict[int, tuple[Hashable, list[Label | None]]]
"""The forms of the steps that come up more than once, by the identities of their trees."""


class Contraction(ArrayOp):
    """A sum of products that runs step by step, between compiled programs. Its steps compute in `dtype`."""

    name = "contraction"
    summands: tuple[Summand, ...]
    repeats: Repeats
    result: Subscripts
    extents: Extents
    dtype: np.dtype
    is_checked: bool
    """Whether its result must be looked at, since the order as written might give another where that is not finite."""
    in_pairs: Callable[[], tuple[Summand, ...]] | None
    """Plans it for twice the digits, if that is cheaper than the order as written once its terms have cancelled."""
    checks_each_cell: bool
    """Whether a small cell must keep its own digits, and not just those of the mean cell."""
    bounds: tuple[Bound, ...]
    pattern: Summand | None
    """The product of the sparse factors alone, if the steps of a sparse result are free to store zeros."""


def summands_of(reading: Polynomial, sizes: Sequence[Sequence[Size]], model: CostModel) -> tuple[Summand, ...]:
    """`sizes` has those of each term's factors."""
    return tuple(_summand(term, own, reading, model) for term, own in zip(reading.terms, sizes))


def pattern_of(reading: Polynomial, sizes: Sequence[Size], model: CostModel) -> Summand:
    """The product of the one term's sparse factors, which has an entry wherever the whole product has some."""
    factors, sizes = zip(*(pair for pair in zip(reading.terms[0].factors, sizes) if pair[0].node.is_sparse))
    return _summand(Monomial(1, factors, frozenset()), sizes, reading, model)


def bounds_of(reading: Polynomial) -> tuple[Bound, ...]:
    def products(term: Monomial) -> tuple[int, tuple[int, ...]]:
        count = math.prod(reading.extents[label] for label in term.summed)
        return count, tuple(reading.operands.index(factor.node) for factor in term.factors)

    return tuple({Bound(tuple(map(products, terms)), np.iinfo(dtype).max) for terms, dtype in reading.widenings})


def _summand(term: Monomial, sizes: Sequence[Size], reading: Polynomial, model: CostModel) -> Summand:
    used = {label for size in sizes for label in size.labels}
    repeats = math.prod(reading.extents[label] for label in term.summed - used)
    factors = tuple(Reference(reading.operands.index(x.node), *x[1:]) for x in term.factors)
    leaves = [
        Tree(size, number, arrays=1 << 8 * factor.operand, is_plain=_is_plain(own, size))
        for number, (factor, own, size) in enumerate(zip(factors, term.factors, sizes))
    ]
    result = frozenset(label for label in reading.result if label in used and label is not None)
    order = (
        best_order(leaves, result, model) if reading.path is None else given_order(leaves, result, model, reading.path)
    )
    return Summand(term.sign * repeats, factors, order)


def _is_plain(factor: Factor, size: Size) -> bool:
    """Whether each dimension has a label of its own. An ndarray drops those of size 1 for free."""
    dropped = factor.labels.count(None) if factor.node.kind.encoding is None else 0
    return len(size.labels) == factor.node.ndim - dropped


def form_of(tree: Tree, factors: Sequence[Reference]) -> tuple[Hashable, list[Label | None]]:
    """What a tree computes, whatever its labels are; and those labels, in an order that equal forms agree on."""
    numbers: dict[Label | None, int] = {None: 0}

    def form(tree: Tree) -> Hashable:
        if tree.factor is not None:
            factor = factors[tree.factor]
            return factor._replace(labels=tuple(numbers.setdefault(label, len(numbers)) for label in factor.labels))
        parts = sorted(tree.parts, key=lambda part: part.arrays)
        return *map(form, parts), frozenset(numbers[label] for label in tree.size.labels)

    return form(tree), list(numbers)


def repeats_in(summands: Sequence[Summand]) -> tuple[Repeats, float]:
    """Also gives the cost of all summands, if each step runs once."""
    steps = [(step, form_of(step, summand.factors)) for summand in summands for step in steps_in(summand.order)]
    counts = Counter(form for _, (form, _) in steps)
    repeats = {id(step): found for step, found in steps if counts[found[0]] > 1}
    return repeats, sum({form: step.work for step, (form, _) in steps}.values())
