"""Finds the sums of products in a graph that a better order would speed up, and puts a `Contraction` in their place."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sparsa.backend.tuning import Tuning
from sparsa.graph import expressions as ex
from sparsa.graph.fusion import formed_whole
from sparsa.graph.nests import is_sum
from sparsa.graph.nodes import Node, copied, in_order, readers_in
from sparsa.graph.operations import IndexNest
from sparsa.graph.optimizer.costs import CostModel
from sparsa.graph.optimizer.estimates import Statistics, cells, size_of
from sparsa.graph.optimizer.ordering import loses_pattern, steps_in
from sparsa.graph.optimizer.polynomials import Polynomial
from sparsa.graph.optimizer.propagation import Propagation
from sparsa.graph.optimizer.summands import Contraction, Summand, bounds_of, pattern_of, repeats_in, summands_of


class _Replacement(NamedTuple):
    saving: float
    reading: Polynomial
    contraction: Contraction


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
            self._readers = readers_in(roots)
            self.readings = [reading for node in reversed(nests) for reading in self._readings_of(node)]
        if self.readings:
            # What fusion makes of the graph as written is the plan to beat.
            self._fused = copied(roots)
            fused_roots = [self._fused[root] for root in roots]
            whole = formed_whole(fused_roots)
            self._fused_readers = readers_in(fused_roots)
            self.readings = [x for x in self.readings if self._fused[x.root] in whole or x.path is not None]

    def _readings_of(self, node: Node) -> list[Polynomial]:
        def is_alone(operand: Node, reader: Node) -> bool:
            return self._readers[operand] == {reader} and not self._is_cautious

        def is_temporary(operand: Node, _: Node) -> bool:
            return None not in self._readers[operand]

        readings = [Polynomial(node, is_alone)]
        if not self._is_cautious and node.path is None:
            readings.append(Polynomial(node, is_temporary))
            # A sum at the top gains nothing from being multiplied out.
            body = node.nest.body
            is_sum_at_top = (
                node.nest.combiner is None and isinstance(body, ex.Ufunc) and body.name in ("add", "subtract")
            )
            if not is_sum_at_top and not node.is_sparse:
                expanded = [Polynomial(node, may_absorb, distributes=True) for may_absorb in (is_alone, is_temporary)]
                readings += [reading for reading in expanded if len(reading.terms) > 1]
        distinct = {frozenset(reading.absorbed): reading for reading in readings}
        return list(filter(self._may_gain, distinct.values()))

    def _may_gain(self, reading: Polynomial) -> bool:
        """Decided from shapes alone, so that a plain product of matrices never waits for statistics."""
        tuning, arrays = self._tuning, [x for term in reading.terms for x in term.factors if x.node.ndim]
        if reading.path is not None and reading.terms:
            return True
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
        best: dict[Node, _Replacement] = {}
        gone: set[Node] = set()
        searched: set[Node] = set()
        for root, readings in itertools.groupby(self.readings, attrgetter("root")):
            if root in gone:
                continue
            # A long chain is searched in windows that do not overlap.
            readings = [
                x for x in readings if root not in searched or len(x.absorbed) <= self._tuning.most_factors_searched
            ]
            searched.update(node for reading in readings for node in reading.absorbed)
            if not (choices := [x for reading in readings if (x := self._replacement(reading, known))]):
                continue
            best[root] = max(choices, key=attrgetter("saving"))
            absorbed = best[root].reading.absorbed
            for node in reversed(absorbed):
                if all(reader is root or reader in gone for reader in self._readers[node]) and node is not root:
                    gone.add(node)
        copies = copied(self._roots)
        for root, (_, reading, contraction) in best.items():
            copies[root].op, copies[root].operands = contraction, tuple(copies[node] for node in reading.operands)
        return [copies[root] for root in self._roots]

    def _cost_as_written(self, reading: Polynomial, known: Propagation) -> float:
        """A temporary that several nests read costs each of them its share."""
        own, root, total = {self._fused[node] for node in reading.absorbed}, self._fused[reading.root], 0.0
        shares = {root: 1.0}
        for node in reversed(in_order([root], lambda node: [x for x in node.operands if x in own])):
            for operand in own.intersection(node.operands):
                shares[operand] = shares.get(operand, 0.0) + shares[node] / len(self._fused_readers[operand])
            if len(node.operands) > self._tuning.most_operands_in_one_nest and node.nest.combiner is not None:
                return math.inf
            total += shares[node] * known.cost_of(node, self._tuning)
        return total

    def _replacement(self, reading: Polynomial, known: Propagation) -> _Replacement | None:
        """The best plan, if it is clearly better than the order as written."""
        tuning, root, extents, terms = self._tuning, reading.root, reading.extents, reading.terms
        written = math.inf if reading.path is not None else self._cost_as_written(reading, known)
        sizes = [[size_of(x.labels, known.of(x.node), extents) for x in term.factors] for term in terms]
        least = sum(size.entries * tuning.dense_cell_cost for own in sizes for size in own) + tuning.step_cost
        if least * tuning.least_gain > written:
            return None
        # Terms may cancel, which takes digits to spare.
        is_inexact, keeps_pattern = reading.dtype.kind in "fc", root.is_sparse or self._is_cautious
        dtype = np.result_type(reading.dtype, np.float64) if is_inexact and len(terms) > 1 else reading.dtype
        model, pattern = CostModel(extents, tuning, not keeps_pattern, has_blas=is_inexact), None
        summands = summands_of(reading, sizes, model)
        repeats, cost = repeats_in(summands)
        if self._may_find_pattern_apart(reading):
            free = summands_of(reading, sizes, CostModel(extents, tuning, may_densify=True, has_blas=is_inexact))
            alone, (free_repeats, free_cost) = pattern_of(reading, sizes[0], model), repeats_in(free)
            free_cost += alone.order.cost + summands[0].order.size.entries * tuning.sparse_point_cost
            if free_cost * tuning.least_gain < cost:
                summands, repeats, cost, pattern = free, free_repeats, free_cost, alone
        cost += tuning.step_cost
        cost += 0 if root.is_sparse else len(terms) * math.prod(root.shape) * tuning.dense_cell_cost
        if cost * tuning.least_gain > written or (keeps_pattern and not self._can_keep_pattern(reading, summands[0])):
            return None
        in_pairs = None
        if dtype == np.float64 and not reading.drops_corrections and cost * tuning.double_double_cost < written:
            model = CostModel(extents, tuning._replace(most_operands_in_one_nest=2), True, has_blas=False)
            in_pairs = cache(partial(summands_of, reading, sizes, model))
        checks_each_cell = reading.multiplies_sums or reading.drops_corrections
        checks = not self._is_cautious, in_pairs, checks_each_cell, bounds_of(reading)
        contraction = Contraction(summands, repeats, reading.result, extents, dtype, *checks, pattern)
        return _Replacement(written - cost, reading, contraction)

    def _may_find_pattern_apart(self, reading: Polynomial) -> bool:
        """Whether a sparse result has dense factors that BLAS could take. They have no say in where its entries are."""
        if not reading.root.is_sparse or self._is_cautious or reading.path is not None:
            return False
        arrays = [x for x in reading.terms[0].factors if x.node.ndim]
        sparse = {label for x in arrays if x.node.is_sparse for label in x.labels} - {None}
        return not sparse.isdisjoint(reading.result) and any(x.node.ndim > 1 and not x.node.is_sparse for x in arrays)

    def _can_keep_pattern(self, reading: Polynomial, summand: Summand) -> bool:
        """Whether the steps can tell where the product has entries."""
        factors = reading.terms[0].factors
        has_lone_cell = any(x.node.is_sparse and set(x.labels) == {None} for x in factors)
        is_complete = {label for x in factors for label in x.labels} >= set(reading.result) - {None}
        if has_lone_cell or not is_complete or summand.coefficient != 1:
            return False
        return not (self._is_cautious and any(map(loses_pattern, steps_in(summand.order))))


def _reads_a_diagonal(node: Node) -> bool:
    return any(len(set(own)) < len(own) for own in node.nest.subscripts)
