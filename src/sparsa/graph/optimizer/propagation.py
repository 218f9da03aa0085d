"""Estimates the statistics of computed arrays from those of the inputs."""

import math
from collections.abc import Mapping
from functools import reduce

from sparsa.backend.tuning import Tuning
from sparsa.graph import expressions as ex
from sparsa.graph.nodes import Node, in_order
from sparsa.graph.operations import IndexNest
from sparsa.graph.optimizer.costs import CostModel, is_regular
from sparsa.graph.optimizer.estimates import Extents, Size, Statistics, dense_size, joined, size_of, summed
from sparsa.graph.optimizer.summands import Contraction


class Propagation:
    """The statistics of a graph's arrays, each estimated when it is first asked for."""

    def __init__(self, inputs: Mapping[Node, Statistics]) -> None:
        self._known = dict(inputs)

    def of(self, root: Node) -> Statistics | None:
        """None stands for a dense array."""
        if root.is_sparse and root not in self._known:
            for node in in_order([root], lambda x: [y for y in x.operands if y.is_sparse and y not in self._known]):
                self._known[node] = self._estimate(node)
        return self._known.get(root) if root.is_sparse else None

    def assume(self, node: Node, statistics: Statistics | None) -> None:
        """Gives an input these statistics."""
        if statistics is not None:
            self._known[node] = statistics

    def cost_of(self, node: Node, tuning: Tuning) -> float:
        """Of running a nest as it is written."""
        extents, sizes = self.operands_of(node)
        model = CostModel(extents, tuning, may_densify=False, has_blas=False)
        work, points = model.nest(sizes)
        if not is_regular(sizes):
            # The planner may have to try the fibers of one operand against those of another.
            work = max(work, math.prod(size.entries for size in sizes if size.sparse))
        kept = frozenset(loop for loop in node.nest.result if loop is not None)
        result = summed(points, kept, extents) if node.is_sparse else dense_size(kept, extents)
        return work + model.stored(result, sizes)[0]

    def operands_of(self, node: Node) -> tuple[Extents, list[Size]]:
        """The extents of a nest's loops, and sizes whose product has an entry wherever the nest has a point."""
        nest = node.nest
        accesses = [*zip(node.operands, nest.subscripts), (node, nest.result)]
        extents = {loop: size for x, own in accesses for loop, size in zip(own, x.shape) if loop is not None}
        sizes = [size_of(own, self.of(x), extents) for x, own in accesses[:-1]]
        required, everything = ex.required(nest.body), dense_size(frozenset(extents), extents)
        sparse = [size for size in sizes if size.sparse]
        if any(sizes[number].sparse for number in required) or not _follows_entries(nest.body, node):
            sizes = [x if n in required else dense_size(x.labels, extents) for n, x in enumerate(sizes)]
            sizes = [x for x in sizes if x.sparse] if node.is_sparse and nest.combiner is None else sizes
            missing = everything.labels.difference(*(size.labels for size in sizes))
            return extents, [*sizes, *([dense_size(missing, extents)] if missing else [])]
        parts = [joined(size, everything, extents) for size in sparse]
        union = max(parts, key=lambda size: size.entries)._replace(entries=sum(size.entries for size in parts))
        return extents, [union]

    def _estimate(self, node: Node) -> Statistics:
        if isinstance(node.op, IndexNest):
            extents, sizes = self.operands_of(node)
            points = reduce(lambda x, y: joined(x, y, extents), sizes, dense_size(frozenset(), extents))
            size = summed(points, frozenset(loop for loop in node.op.result if loop is not None), extents)
            return Statistics(max(size.entries, 1.0), tuple(size.skews.get(loop, 0.0) for loop in node.op.result))  # pyright: ignore
        if isinstance(node.op, Contraction):
            return Statistics(max(node.op.summands[0].order.size.entries, 1.0), (0.0,) * node.ndim)
        # Moves keep their sources' density, and joins the sum of their entries.
        sources = [(x, self._known[x].entries) for x in node.operands if x.is_sparse]
        entries = sum(count * min(1.0, math.prod(node.shape) / max(math.prod(x.shape), 1)) for x, count in sources)
        return Statistics(max(entries, 1.0) if sources else float(max(node.shape)), (0.0,) * node.ndim)


def _follows_entries(body: ex.Expression, node: Node) -> bool:
    """Whether the body is absent where all the sparse operands of the nest are."""
    match ex.presence(body):
        case None:
            return False
        case ex.Load(operand=number):
            return node.operands[number].is_sparse
        case ex.Either() as guard:
            return all(_follows_entries(child, node) for child in guard.children)
        case guard:
            return any(_follows_entries(child, node) for child in guard.children)
