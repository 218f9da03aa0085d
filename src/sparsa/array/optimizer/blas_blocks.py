"""Runs a chain with a dense product a block of rows at a time from Python, where each block can call BLAS.

    for each block:  R[block] = threshold(Q[block] @ K.T)

Compiled programs do the same for all other chains, by `graph.row_blocking`.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparsa.array.runners import Runner
from sparsa.array.sparse_array import make_array
from sparsa.array.unoptimized import fields_of, input_node, key_of, run, with_fills
from sparsa.backend.target import host
from sparsa.formats.selectors import BlockRole, Selector
from sparsa.graph.fusion import fold_views, formed_whole
from sparsa.graph.nests import converted, expands, is_sum
from sparsa.graph.nodes import Node, copied, derived, in_order, readers_in
from sparsa.graph.operations import Concatenate, IndexNest, Input
from sparsa.graph.optimizer.choice import Optimizer
from sparsa.graph.row_blocking import BlockBody, body_of, widest_row
from sparsa.graph.row_chains import product_chains, results_of, row_dim
from sparsa.graph.segments import cut
from sparsa.graph.selections import gathered
from sparsa.runtime.threads import get_num_threads

Compile = Callable[[Sequence[Node], Sequence[Node]], Runner]
"""Gives the runner for these inputs and outputs."""


class BlockLoop(NamedTuple):
    body: BlockBody
    results: list[Node]
    rows: int
    block_rows: int

    def arguments(self, *roles: BlockRole) -> list[Node]:
        return [node for node, role in self.body.arguments if role in roles]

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


def _block_loops(outputs: Sequence[Node], large: set[Node]) -> list[BlockLoop]:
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


class Subgraph:
    """A part of a graph. The arrays that it gets may be of other kinds than were foreseen, as with wider indices."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self._runners: dict[tuple[Hashable, ...], Runner] = {}

    def run(self, compile: Compile, arrays: Sequence[Any]) -> list[Any]:
        if not self.outputs:
            return []
        arrays = [np.asarray(array) if isinstance(array, np.generic) else array for array in arrays]
        key = tuple(map(key_of, arrays))
        if key not in self._runners:
            inputs = list(map(input_node, arrays))
            copies = copied(self.outputs, dict(zip(self.inputs, inputs)))
            self._runners[key] = compile(with_fills(inputs), [copies[node] for node in self.outputs])
        results = self._runners[key](*(field for array in arrays for field in fields_of(array)))
        return results if len(self.outputs) > 1 else [results]


class BlockStage(NamedTuple):
    """A program, and then the loop that reads its results. The last stage has none."""

    program: Subgraph
    holders: list[Node]
    """The inputs by which later stages read the program's outputs, and then the loop's."""
    loop: BlockLoop | None
    operands: list[Node]
    """The inputs that hold the loop's arguments, or else the outputs."""


def block_stages(outputs: Sequence[Node], optimizer: Optimizer) -> list[BlockStage]:
    """The stages of a graph that has block loops, and else none."""
    if not optimizer.readings or not (large := _large_arrays(outputs, optimizer)):
        return []
    copies = copied(outputs)
    outputs = [copies[node] for node in outputs]
    fold_views(outputs)
    loops, stages = _block_loops(outputs, {copies[node] for node in large}), []
    computed: dict[Node, Node] = {}
    for loop in [*loops, None] if loops else []:
        wanted = outputs if loop is None else loop.arguments(BlockRole.WHOLE, BlockRole.CUT, BlockRole.REDUCED)
        # An output that is an input still takes a copy.
        missing = {x: None for x in wanted if x not in computed and (loop is None or not x.is_input)}
        segment = cut(list(missing), () if loop is None else outputs, computed)
        holders = {x: Node(Input(), (), x.shape, x.kind) for x in (*segment.outputs, *(loop.results if loop else ()))}
        computed |= holders
        program = Subgraph(segment.inputs, segment.graph)
        stages.append(BlockStage(program, list(holders.values()), loop, [computed.get(x, x) for x in wanted]))
    return stages


def block_sections(stages: Sequence[BlockStage], text: Callable[[Subgraph], str]) -> Iterator[str]:
    """The stages for `explain`, given the text of a program."""
    for program, _, loop, _ in stages:
        if program.outputs:
            yield text(program)
        if loop is not None:
            block = text(loop.graph(loop.block_rows))
            yield f"for each block of {loop.block_rows} rows, with dense products by BLAS\n{block}"


class InBlocks:
    """Runs a graph that has block loops. `places` says where each input's fields are among the arguments."""

    def __init__(self, places: Mapping[Node, slice], stages: Sequence[BlockStage], compile: Compile) -> None:
        self._places, self._stages, self._compile = places, stages, compile
        self._last = {x: stage for stage in self._stages for x in (*stage.program.inputs, *stage.operands)}
        self._blocks: dict[tuple[int, int], Subgraph] = {}

    def __call__(self, *fields: Any) -> Any:
        values = {
            node: fields[place.start] if node.kind.encoding is None else make_array(node.kind, fields[place])
            for node, place in self._places.items()
        }
        operands = []
        for stage in self._stages:
            values.update(
                zip(stage.holders, stage.program.run(self._compile, [values[x] for x in stage.program.inputs]))
            )
            operands = [values[node] for node in stage.operands]
            values = {node: array for node, array in values.items() if self._last.get(node, stage) is not stage}
            if stage.loop is not None:
                values.update(zip(stage.holders[-len(stage.loop.results) :], self._run(stage.loop, operands)))
                operands.clear()
        return operands[0] if len(operands) == 1 else operands

    def _run(self, loop: BlockLoop, operands: Sequence[Any]) -> list[Any]:
        roles = [role for _, role in loop.body.arguments if role != BlockRole.STACKED]
        arguments, totals = list(operands), [number for number, role in enumerate(roles) if role == BlockRole.REDUCED]
        is_stacked = [part in loop.body.with_rows for part in loop.body.parts]
        results: list[Any] = [[] if x.is_sparse else np.empty(x.shape, x.dtype) for x in loop.results]
        for first in range(0, loop.rows, loop.block_rows):
            rows = min(loop.block_rows, loop.rows - first)
            block = self._blocks.get((id(loop), rows)) or self._blocks.setdefault((id(loop), rows), loop.graph(rows))
            arrays = [_rows_of(x, first, rows) if role == BlockRole.CUT else x for x, role in zip(arguments, roles)]
            slots = iter(totals)
            for number, part in enumerate(block.run(self._compile, arrays)):
                if not is_stacked[number]:
                    results[number] = arguments[next(slots)] = part
                elif loop.results[number].is_sparse:
                    results[number].append(part)
                else:
                    results[number][first : first + rows] = part
        return [_joined(x, node) if node.is_sparse else x for x, node in zip(results, loop.results)]


def _rows_of(array: Any, first: int, rows: int) -> Any:
    if isinstance(array, np.ndarray):
        return array[first : first + rows]
    return run(_describe_rows, rows, array, np.tile([first, 1], len(array.shape)))


def _describe_rows(rows: int, node: Node, bounds: Node) -> Node:
    selectors = [Selector.RANGE if dim == row_dim(node) else Selector.WHOLE for dim in range(node.ndim)]
    return gathered(node, selectors, _with_rows(node, rows), bounds)


def _joined(parts: list[Any], result: Node) -> Any:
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
