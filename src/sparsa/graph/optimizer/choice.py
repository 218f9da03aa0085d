"""Finds the sums of products in a graph that a better order would speed up, and puts a `Contraction` in their place."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparsa.backend.tuning import Tuning
from sparsa.graph import expressions as ex
from sparsa.graph.fusion import formed_whole
from sparsa.graph.nests import is_sum
from sparsa.graph.nodes import Node, copied, in_order, readers_in
from sparsa.graph.operations import ArrayOp, IndexNest
from sparsa.graph.optimizer.costs import CostModel, is_regular
from sparsa.graph.optimizer.estimates import Extents, Size, Statistics, cells, dense_size, size_of, summed
from sparsa.graph.optimizer.ordering import Tree, best_order
from sparsa.graph.optimizer.polynomials import Labels, Monomial, Polynomial
from sparsa.graph.optimizer.propagation import Propagation


class Summand(NamedTuple):
    coefficient: int
    factors: tuple[tuple[int, Labels], ...]
    """The number of each among the operands, and its labels."""
    order: Tree


class Contraction(ArrayOp):
    """A sum of products that runs step by step, between compiled programs. Its steps compute in `dtype`."""

    name = "contraction"
    summands: tuple[Summand, ...]
    result: Labels
    extents: Extents
    dtype: np.dtype
    is_checked: bool
    """Whether its result must be looked at, since the order as written might give another where that is not finite."""


class Optimizer:
    """Plans one graph. `readings` is empty if no statistics could change its plan.

    If it `is_cautious`, it only orders the factors within each nest, and stores no zero for an absent entry.
    """

    def __init__(self, roots: Sequence[Node], tuning: Tuning, is_cautious: bool = False) -> None:
        self._roots, self._tuning, self._is_cautious = roots, tuning, is_cautious
        self.readings: list[Polynomial] = []
        """The ways to read a nest as a sum of products that are worth a search, readers first."""
        nests = [node for node in in_order(roots) if isinstance(node.op, IndexNest)]
        if any(is_sum(node.nest.combiner) for node in nests) and any(len(node.operands) > 1 for node in nests):
            self.readings = list(filter(self._may_gain, self._all_readings(nests)))
        if self.readings:
            # What fusion makes of the graph as written is the plan to beat.
            self._fused = copied(roots)
            whole = formed_whole([self._fused[root] for root in roots])
            self.readings = [reading for reading in self.readings if self._fused[reading.root] in whole]

    def _all_readings(self, nests: Sequence[Node]) -> Iterator[Polynomial]:
        readers = {node: {None} for node in in_order(self._roots)} if self._is_cautious else readers_in(self._roots)
        for node in reversed(nests):
            yield Polynomial(node, readers, distributes=False)  # pyright: ignore[reportArgumentType]
            # A sum at the top gains nothing from being multiplied out.
            is_product = isinstance(node.nest.body, ex.Cast | ex.Load) or node.nest.combiner is not None
            if is_product and not node.is_sparse and not self._is_cautious:
                reading = Polynomial(node, readers, distributes=True)  # pyright: ignore[reportArgumentType]
                yield from [reading] if len(reading.terms) > 1 else []

    def _may_gain(self, reading: Polynomial) -> bool:
        """Decided from shapes alone, so that a plain product of matrices never waits for statistics."""
        tuning, arrays = self._tuning, [x for term in reading.terms for x in term.factors if x.node.ndim]
        if not any(term.summed for term in reading.terms) or len(arrays) < 2:
            return False
        if len(reading.root.operands) > tuning.most_operands_in_one_nest:
            return True
        if cells(reading.extents, reading.extents) < tuning.least_gain * tuning.step_cost:
            return False
        if len(arrays) > 2 or sum(node.nest.combiner is not None for node in reading.absorbed) > 1:
            return True
        uses = Counter([*reading.result, *(label for x in arrays for label in set(x.labels))])
        own = [{label for label in x.labels if label is not None} for x in arrays]
        if any(uses[label] == 1 for label in own[0] | own[1]) or any(map(_reads_a_diagonal, reading.absorbed)):
            return True
        if all(x.node.is_sparse for x in arrays):
            return len(own[0] | own[1]) > 3 and own[0] != own[1]
        is_dense = not any(x.node.is_sparse for x in arrays)
        return is_dense and reading.dtype.kind in "fc" and bool(own[0] - own[1] and own[1] - own[0])

    def sources(self) -> dict[Node, bool]:
        """The sparse inputs that the plan depends on, and whether it depends on their skew too."""
        factors = [[x.node for x in term.factors] for reading in self.readings for term in reading.terms]
        meeting = [node for nodes in factors if sum(x.is_sparse for x in nodes) > 1 for node in nodes]
        skewed = set(in_order(meeting))
        inputs = in_order([node for nodes in factors for node in nodes])
        return {node: node in skewed for node in inputs if node.is_input and node.is_sparse}

    def optimized(self, statistics: Mapping[Node, Statistics]) -> list[Node]:
        """The roots of a copy of the graph, given the statistics of the `sources`."""
        known = Propagation(statistics)
        best: dict[Node, tuple[float, Polynomial, Contraction, tuple[Node, ...]]] = {}
        absorbed: set[Node] = set()
        for reading in self.readings:
            if reading.root in absorbed:
                continue
            written = self._cost_as_written(reading, known)
            if (found := self._plan(reading, known, written)) is not None:
                cost, *plan = found
                if reading.root not in best or written - cost > best[reading.root][0]:
                    best[reading.root] = (written - cost, reading, *plan)  # pyright: ignore[reportArgumentType]
                    absorbed.update(node for node in reading.absorbed if node is not reading.root)
        copies = copied(self._roots)
        for root, (_, _, contraction, operands) in best.items():
            copies[root].op, copies[root].operands = contraction, tuple(copies[node] for node in operands)
        return [copies[root] for root in self._roots]

    def _cost_as_written(self, reading: Polynomial, known: Propagation) -> float:
        own = {self._fused[node] for node in reading.absorbed}
        total = 0.0
        for node in in_order([self._fused[reading.root]], lambda node: [x for x in node.operands if x in own]):
            extents, sizes = known.operands_of(node)
            model = CostModel(extents, self._tuning, may_densify=False, has_blas=False)
            work, points = model.nest(sizes)
            if len(node.operands) > self._tuning.most_operands_in_one_nest and node.nest.combiner is not None:
                return math.inf
            if not is_regular(sizes):
                # The planner may have to try the fibers of one operand against those of another.
                work = max(work, math.prod(size.entries for size in sizes if size.sparse))
            kept = frozenset(loop for loop in node.nest.result if loop is not None)
            result = summed(points, kept, extents) if node.is_sparse else dense_size(kept, extents)
            total += work + model.stored(result, sizes)[0]
        return total

    def _plan(
        self, reading: Polynomial, known: Propagation, written: float
    ) -> tuple[float, Contraction, tuple[Node, ...]] | None:
        """The best plan with its cost and its operands, if it is clearly better than the order as written."""
        tuning, root, extents, terms = self._tuning, reading.root, reading.extents, reading.terms
        sizes = [[size_of(x.labels, known.of(x.node), extents) for x in term.factors] for term in terms]
        least = sum(size.entries * tuning.dense_cell_cost for own in sizes for size in own) + tuning.step_cost
        if least * tuning.least_gain > written:
            return None
        has_lone_cell = any(x.node.is_sparse and not size.sparse for x, size in zip(terms[0].factors, sizes[0]))
        if has_lone_cell and (root.is_sparse or self._is_cautious):
            # The steps would lose whether that cell is stored.
            return None
        # Terms may cancel, which takes digits to spare.
        is_inexact = reading.dtype.kind in "fc"
        dtype = np.result_type(reading.dtype, np.float64) if is_inexact and len(terms) > 1 else reading.dtype
        model = CostModel(extents, tuning, not root.is_sparse and not self._is_cautious, has_blas=is_inexact)
        operands = tuple({x.node: None for term in terms for x in term.factors})
        summands = [self._summand(term, own, reading, model, operands) for term, own in zip(terms, sizes)]
        cost = sum(summand.order.cost for summand in summands) + tuning.step_cost
        cost += 0 if root.is_sparse else len(terms) * math.prod(root.shape) * tuning.dense_cell_cost
        is_complete = {x for factor in terms[0].factors for x in factor.labels} >= {*reading.result} - {None}
        if cost * tuning.least_gain > written or (
            root.is_sparse and not (is_complete and summands[0].coefficient == 1)
        ):
            return None
        if self._is_cautious and any(map(loses_pattern, steps_in(summands[0].order))):
            return None
        return cost, Contraction(tuple(summands), reading.result, extents, dtype, not self._is_cautious), operands

    def _summand(
        self, term: Monomial, sizes: Sequence[Size], reading: Polynomial, model: CostModel, operands: Sequence[Node]
    ) -> Summand:
        used = {label for size in sizes for label in size.labels}
        repeats = math.prod(reading.extents[label] for label in term.summed - used)
        is_plain = [
            len(size.labels) == x.node.ndim or _only_broadcasts(x.node, x.labels)
            for x, size in zip(term.factors, sizes)
        ]
        result = frozenset(label for label in reading.result if label in used and label is not None)
        factors = tuple((operands.index(x.node), x.labels) for x in term.factors)
        return Summand(term.sign * repeats, factors, best_order(sizes, result, model, is_plain))


def _only_broadcasts(node: Node, labels: Labels) -> bool:
    """An ndarray drops its axes of size 1 for free."""
    named = [label for label in labels if label is not None]
    return node.kind.encoding is None and len(set(named)) == len(named)


def _reads_a_diagonal(node: Node) -> bool:
    return any(len(set(own)) < len(own) for own in node.nest.subscripts)


def steps_in(tree: Tree) -> Iterator[Tree]:
    """In the order in which they run."""
    for part in tree.parts:
        yield from steps_in(part)
    if tree.parts:
        yield tree


def loses_pattern(step: Tree) -> bool:
    """Whether the step gives a dense array even if its sparse operands have no entry in common."""
    return not step.size.sparse and any(part.size.sparse for part in step.parts)
