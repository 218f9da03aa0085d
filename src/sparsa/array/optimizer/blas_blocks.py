"""Runs a chain with a dense product a block of rows at a time from Python, where each block can call BLAS.

    for each block:  R[block] = threshold(Q[block] @ K.T)

Compiled programs do the same for all other chains, by `graph.row_blocking`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from sparsa.array.annotations import Result
from sparsa.array.optimizer.stages import Compile, HostTask, Subgraph
from sparsa.array.unoptimized import run
from sparsa.backend.target import host
from sparsa.formats.selectors import BlockRole, Selector
from sparsa.graph.fusion import fold_views, formed_whole
from sparsa.graph.nests import converted, expands, is_sum
from sparsa.graph.nodes import Node, copied, derived, in_order, readers_in
from sparsa.graph.operations import Concatenate, IndexNest
from sparsa.graph.optimizer.choice import Optimizer
from sparsa.graph.row_blocking import BlockBody, body_of, widest_row
from sparsa.graph.row_chains import product_chains, results_of, row_dim
from sparsa.graph.selections import gathered
from sparsa.runtime.threads import get_num_threads


class BlockLoop(NamedTuple):
    body: BlockBody
    results: list[Node]
    rows: int
    block_rows: int

    def task(self, compile: Compile) -> HostTask:
        operands = [node for node, role in self.body.arguments if role != BlockRole.STACKED]
        return HostTask(operands, self.results, partial(_run, self, cache(self.graph), compile))

    def graph(self, rows: int) -> Subgraph:
        """For a block of this many rows."""
        resized: dict[Node, Node] = {}
        for node in in_order(self.body.parts):
            shape = _with_rows(node, rows) if node in self.body.with_rows else node.shape
            resized[node] = replace(node, shape=shape, operands=tuple(resized[x] for x in node.operands))
        inputs = [resized[x] for (_, role), x in self.body.arguments.items() if role != BlockRole.STACKED]
        return Subgraph(inputs, [resized[part] for part in self.body.parts])


def _with_rows(node: Node, rows: int) -> tuple[int, ...]:
    return tuple(rows if dim == row_dim(node) else size for dim, size in enumerate(node.shape))


def _large_arrays(outputs: Sequence[Node], optimizer: Optimizer) -> set[Node]:
    """The dense ones that outgrow their operands, and that neither another order nor a mask could spare."""
    fewest = host().tuning.fewest_cells_by_rows
    large = {x for x in in_order(outputs) if not x.is_sparse and math.prod(x.shape) >= fewest and expands(x)}
    for reading in optimizer.readings:
        large -= {x for x in reading.absorbed if math.prod(x.shape) > math.prod(reading.root.shape)}
    if products := {node for node in large if node.nest.combiner is not None}:
        fused = copied(outputs)
        whole = formed_whole([fused[node] for node in outputs])
        large -= {node for node in products if fused[node] not in whole}
    return large


def _loops_of(outputs: Sequence[Node], large: set[Node]) -> list[BlockLoop]:
    """Those of a graph, in an order in which they can run."""
    tuning, readers, loops = host().tuning, readers_in(outputs), []
    cells = tuning.blas_block_cells if get_num_threads() == 1 else tuning.threaded_blas_block_cells
    for chain in product_chains(readers, large.__contains__):
        results, first = results_of(chain, readers), next(iter(chain))
        block_rows = max(tuning.blas_block_rows, cells // max(widest_row(chain), 1))
        if first.shape[0] > 2 * block_rows and any(map(_suits_blas, chain)) and not any(x.fill for x in results):
            loops.append(BlockLoop(body_of(chain, results), results, first.shape[0], block_rows))
    return loops


def _suits_blas(node: Node) -> bool:
    """Whether it multiplies two dense matrices of floats."""
    if not isinstance(node.op, IndexNest) or not is_sum(node.op.combiner) or node.dtype.kind not in "fc":
        return False
    is_dense = not any(array.is_sparse for array in (node, *node.operands))
    return is_dense and node.ndim > 1 and sum(operand.ndim > 1 for operand in node.operands) > 1


def block_loops(outputs: Sequence[Node], optimizer: Optimizer) -> tuple[list[Node], list[BlockLoop]]:
    """The outputs of a copy of the graph, and its block loops, if it has any."""
    if not optimizer.readings or not (large := _large_arrays(outputs, optimizer)):
        return list(outputs), []
    copies = copied(outputs)
    roots = [copies[node] for node in outputs]
    fold_views(roots)
    return roots, _loops_of(roots, {copies[node] for node in large})


def _run(
    loop: BlockLoop, graph_for: Callable[[int], Subgraph], compile: Compile, operands: list[Result]
) -> list[Result]:
    roles = [role for _, role in loop.body.arguments if role != BlockRole.STACKED]
    arguments, totals = list(operands), [number for number, role in enumerate(roles) if role == BlockRole.REDUCED]
    is_stacked = [part in loop.body.with_rows for part in loop.body.parts]
    results: list[Result] = [[] if x.is_sparse else np.empty(x.shape, x.dtype) for x in loop.results]
    for first in range(0, loop.rows, loop.block_rows):
        rows = min(loop.block_rows, loop.rows - first)
        arrays = [_rows_of(x, first, rows) if role == BlockRole.CUT else x for x, role in zip(arguments, roles)]
        slots = iter(totals)
        for number, part in enumerate(graph_for(rows).run(compile, arrays)):
            if not is_stacked[number]:
                results[number] = arguments[next(slots)] = part
            elif loop.results[number].is_sparse:
                results[number].append(part)
            else:
                results[number][first : first + rows] = part
    return [_joined(x, node) if node.is_sparse else x for x, node in zip(results, loop.results)]


def _rows_of(array: Result, first: int, rows: int) -> Result:
    if isinstance(array, np.ndarray):
        return array[first : first + rows]
    return run(_describe_rows, rows, array, np.tile([first, 1], len(array.shape)))


def _describe_rows(rows: int, node: Node, bounds: Node) -> Node:
    selectors = [Selector.RANGE if dim == row_dim(node) else Selector.WHOLE for dim in range(node.ndim)]
    return gathered(node, selectors, _with_rows(node, rows), bounds)


def _joined(parts: list[Result], result: Node) -> Result:
    """Joins a few at a time, so that their number compiles nothing new."""
    count = host().tuning.most_joined_at_once
    while len(parts) > count:
        groups = [parts[start : start + count] for start in range(0, len(parts), count)]
        parts.clear()
        while groups:
            parts.append(run(_describe_joining, None, *groups.pop(0)))
    return run(_describe_joining, result, *parts)


def _describe_joining(result: Node | None, *nodes: Node) -> Node:
    """In the format of the result, if that is given."""
    model, axis = nodes[0], row_dim(nodes[0])
    shape = _with_rows(model, sum(node.shape[axis] for node in nodes))
    joined = derived(Concatenate(axis), nodes, shape, model.dtype, model.encoding)
    is_final = result is None or result.encoding.levels == model.encoding.levels
    return joined if result is None or is_final else converted(joined, result.encoding)
