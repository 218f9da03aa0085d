"""The plan for one sum of products: each term's factors, and the order in which they are contracted."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sparsa.graph.operations import ArrayOp, Subscripts
from sparsa.graph.optimizer.costs import CostModel
from sparsa.graph.optimizer.estimates import Extents, Size
from sparsa.graph.optimizer.ordering import Tree, best_order, given_order
from sparsa.graph.optimizer.polynomials import Factor, Monomial, Polynomial


class Reference(NamedTuple):
    """A factor of a summand: one of the contraction's operands, or its reciprocal."""

    operand: int
    labels: Subscripts
    is_divisor: bool


class Summand(NamedTuple):
    coefficient: int
    factors: tuple[Reference, ...]
    order: Tree


class Contraction(ArrayOp):
    """A sum of products that runs step by step, between compiled programs. Its steps compute in `dtype`."""

    name = "contraction"
    summands: tuple[Summand, ...]
    result: Subscripts
    extents: Extents
    dtype: np.dtype
    is_checked: bool
    """Whether its result must be looked at, since the order as written might give another where that is not finite."""
    in_pairs: Callable[[], tuple[Summand, ...]] | None
    """Plans it for twice the digits, if that is cheaper than the order as written once its terms have cancelled."""


def summands_of(reading: Polynomial, sizes: Sequence[Sequence[Size]], model: CostModel) -> tuple[Summand, ...]:
    """`sizes` has those of each term's factors."""
    return tuple(_summand(term, own, reading, model) for term, own in zip(reading.terms, sizes))


def _summand(term: Monomial, sizes: Sequence[Size], reading: Polynomial, model: CostModel) -> Summand:
    used = {label for size in sizes for label in size.labels}
    repeats = math.prod(reading.extents[label] for label in term.summed - used)
    factors = tuple(Reference(reading.operands.index(x.node), x.labels, x.is_divisor) for x in term.factors)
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
