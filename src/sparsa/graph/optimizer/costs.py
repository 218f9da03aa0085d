"""What one step of a contraction costs, in about a nanosecond of one core, and how it is best carried out."""

from collections.abc import Sequence
from enum import Enum
from functools import reduce
from typing import NamedTuple

from sparsa.backend.tuning import Tuning
from sparsa.graph.optimizer.estimates import Extents, Label, Size, cells, dense_size, joined, summed

LARGEST_MERGED_EXTENT = 2.0**62


class Strategy(Enum):
    NEST = "one loop nest"
    BLAS = "a dense matrix product"
    MATRICIZED = "a product of sparse matrices or blocks"


class Price(NamedTuple):
    cost: float
    strategy: Strategy
    result: Size


def is_regular(factors: Sequence[Size]) -> bool:
    """Whether every loop order that the planner may choose for one nest follows the stored entries."""
    sparse = [factor for factor in factors if factor.sparse]
    labels = frozenset().union(*(factor.labels for factor in sparse))
    return len(sparse) < 2 or len(labels) <= 3 or all(factor.labels == labels for factor in sparse)


class CostModel:
    """With `may_densify`, a temporary may store zeros where the product has no entry."""

    def __init__(self, extents: Extents, tuning: Tuning, may_densify: bool, has_blas: bool) -> None:
        self.extents, self.tuning, self.may_densify, self.has_blas = extents, tuning, may_densify, has_blas

    def nest(self, factors: Sequence[Size]) -> tuple[float, Size]:
        """The cost of visiting the points at which all factors have an entry, and those points."""
        extents, tuning = self.extents, self.tuning
        waiting = sorted((factor for factor in factors if factor.sparse), key=lambda factor: factor.entries)
        cost = sum(factor.entries * (1.0 if factor.sparse else tuning.dense_cell_cost) for factor in factors)
        points = waiting.pop(0) if waiting else dense_size(frozenset(), extents)
        while waiting:
            # A factor that brings no new loop only filters, which takes a look at each point so far.
            joins = [joined(points, factor, extents) for factor in waiting]
            best = min(range(len(joins)), key=lambda number: joins[number].entries)
            new = joins[best].labels - points.labels
            if new and sum(new <= factor.labels <= joins[best].labels for factor in waiting) > 1:
                # Two fibers are intersected at the pace of the shorter, so a hub adds nothing.
                joins[best] = joined(points._replace(skews={}), waiting[best], extents)
            cost += tuning.sparse_point_cost * max(points.entries, joins[best].entries)
            points = joins[best]
            del waiting[best]
        for factor in factors:
            points = points if factor.sparse else joined(points, factor, extents)
        width = cells(points.labels - points.sparse, extents)
        return cost + points.entries * max(len(factors) - 1, 1) / min(width, tuning.vector_gain), points

    def stored(self, size: Size, factors: Sequence[Size]) -> tuple[float, Size]:
        """The cost of writing a result, which is dense where that is allowed and cheaper, and its size then."""
        tuning, dense = self.tuning, dense_size(size.labels, self.extents)
        fibers = size.entries / cells(size.labels - size.sparse, self.extents)
        sparse = [factor for factor in factors if factor.sparse]
        shares_a_pattern = len(sparse) == 1 and sparse[0].labels == size.labels
        sparse_cost = size.entries * tuning.dense_cell_cost + fibers * tuning.sparse_entry_cost * (not shares_a_pattern)
        is_full = dense.entries <= max(size.entries * tuning.most_dense_growth, tuning.step_cost)
        if not size.sparse or (self.may_densify and is_full):
            return dense.entries * tuning.dense_cell_cost, dense
        return sparse_cost, size

    def step(self, factors: Sequence[Size], kept: frozenset[Label]) -> Price:
        """The cheapest way to multiply the factors and sum over all but the labels `kept`."""
        work, points = self.nest(factors)
        writing, result = self.stored(summed(points, kept, self.extents), factors)
        price = Price(work + writing + self.tuning.step_cost, Strategy.NEST, result)
        if len(factors) != 2:
            return price
        if not is_regular(factors) and all(cells(x.labels, self.extents) < LARGEST_MERGED_EXTENT for x in factors):
            moved = sum(size.entries for size in (*factors, result) if size.sparse)
            price = Price(price.cost + moved * self.tuning.sparse_entry_cost, Strategy.MATRICIZED, result)
        if self.has_blas and kept != points.labels and (self.may_densify or not points.sparse):
            dense = self._blas(factors[0], factors[1], kept)
            price = dense if dense.cost < price.cost else price
        return price

    def _blas(self, left: Size, right: Size, kept: frozenset[Label]) -> Price:
        extents, tuning = self.extents, self.tuning
        shared = left.labels & right.labels
        sides = [cells(x, extents) for x in (left.labels - shared, right.labels - shared, shared - kept)]
        batches = cells(shared & kept, extents)
        work = batches * (sides[0] * sides[1] * sides[2] / min(*sides, tuning.blas_gain) + tuning.blas_call_cost)
        moved = sum(cells(x.labels, extents) * (1 + bool(x.sparse)) for x in (left, right)) + cells(kept, extents)
        return Price(work + moved * tuning.dense_cell_cost + tuning.step_cost, Strategy.BLAS, dense_size(kept, extents))


def labels_of(factors: Sequence[Size]) -> frozenset[Label]:
    return reduce(frozenset.union, (factor.labels for factor in factors), frozenset())
