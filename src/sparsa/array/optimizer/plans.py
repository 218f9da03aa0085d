"""Chooses a graph's plan by the statistics of each call, and runs it as programs and contractions in turn."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsa.array.optimizer.blas_blocks import InBlocks, block_stages
from sparsa.array.optimizer.contractions import Doubt, evaluate_contraction
from sparsa.array.optimizer.statistics import statistics_of
from sparsa.array.runners import Runner, runner_for
from sparsa.array.sparse_array import make_array
from sparsa.array.unoptimized import run
from sparsa.backend.target import host
from sparsa.formats.layout import layout_of
from sparsa.graph.nodes import Node, copied, in_order
from sparsa.graph.operations import Input
from sparsa.graph.optimizer.choice import Optimizer
from sparsa.graph.optimizer.estimates import Statistics
from sparsa.graph.optimizer.summands import Contraction
from sparsa.graph.segments import Segment, cut

Fields = tuple[Any, ...]
"""A kernel's arguments: the sizes and buffers of each input in turn."""


def optimized_runner(inputs: Sequence[Node], outputs: Sequence[Node]) -> Runner:
    """As `runner_for`, which it is for a graph whose plan no statistics could change."""
    optimizer = Optimizer(outputs, host().tuning)
    if stages := block_stages(outputs, optimizer):
        return InBlocks(_places(inputs), stages, optimized_runner)
    return Plans(inputs, outputs, optimizer) if optimizer.readings else runner_for(inputs, outputs)


class Plans:
    """The runners of one graph, by the classes of its inputs' statistics."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node], optimizer: Optimizer) -> None:
        self._inputs, self._outputs, self._optimizer = inputs, outputs, optimizer
        self._places = _places(inputs)
        self._sources = [(node, self._places[node], with_skew) for node, with_skew in optimizer.sources().items()]
        self._runners: dict[tuple[Statistics, ...], Runner] = {}

    def _statistics(self, fields: Fields) -> tuple[Statistics, ...]:
        return tuple([statistics_of(node.kind, fields[place], with_skew) for node, place, with_skew in self._sources])

    def graph_for(self, fields: Fields) -> list[Node]:
        """The outputs as a call with these fields computes them."""
        return self._optimizer.optimized({x[0]: own for x, own in zip(self._sources, self._statistics(fields))})

    def __call__(self, *fields: Any) -> Any:
        key = self._statistics(fields)
        runner = self._runners.get(key)
        if runner is None:
            stages = stages_of(self.graph_for(fields))
            is_one_program = len(stages) == 1
            runner = runner_for(self._inputs, self._outputs) if is_one_program else _Staged(self._places, stages)
            self._runners[key] = runner
        try:
            return runner(*fields)
        except Doubt:
            pass
        return self._cautious(*fields)

    @cached_property
    def _cautious(self) -> Runner:
        return Plans(self._inputs, self._outputs, Optimizer(self._outputs, host().tuning, is_cautious=True))


def _places(inputs: Sequence[Node]) -> dict[Node, slice]:
    """Where each input's fields are among the arguments."""
    places, start = {}, 0
    for node in inputs:
        count = 1 if node.kind.encoding is None else node.ndim + len(layout_of(node.encoding).fields) + 1
        places[node], start = slice(start, start + count), start + count
    return places


class Stage(NamedTuple):
    """A program, and then the contraction that reads its results. The last stage has none, and gives the outputs."""

    segment: Segment
    holders: tuple[Node, ...]
    """The inputs by which later stages read the program's outputs."""
    contraction: Node | None
    operands: tuple[Node, ...]
    """The inputs that hold the contraction's operands, or else the outputs."""
    result: Node | None


def stages_of(outputs: Sequence[Node]) -> list[Stage]:
    computed: dict[Node, Node] = {}
    stages = []
    for contraction in [*(node for node in in_order(outputs) if isinstance(node.op, Contraction)), None]:
        wanted = outputs if contraction is None else contraction.operands
        # An output that is an input still takes a copy.
        missing = {x: None for x in wanted if x not in computed and (contraction is None or not x.is_input)}
        segment = cut(list(missing), () if contraction is None else outputs, computed)
        holders = tuple(_holder(node) for node in segment.outputs)
        computed |= zip(segment.outputs, holders)
        result = None if contraction is None else computed.setdefault(contraction, _holder(contraction))
        stages.append(Stage(segment, holders, contraction, tuple(computed.get(x, x) for x in wanted), result))
    return stages


def _holder(node: Node) -> Node:
    return Node(Input(), (), node.shape, node.kind)


class _Staged:
    """Runs the stages, and frees each temporary after the last that reads it."""

    def __init__(self, places: dict[Node, slice], stages: Sequence[Stage]) -> None:
        self._places, self._stages = places, stages
        last = {x: number for number, stage in enumerate(stages) for x in (*stage.segment.inputs, *stage.operands)}
        self._dying = [[node for node, own in last.items() if own == number] for number in range(len(stages))]

    def __call__(self, *fields: Any) -> Any:
        values = {
            node: fields[place.start] if node.kind.encoding is None else make_array(node.kind, fields[place])
            for node, place in self._places.items()
        }
        for stage, dying in zip(self._stages, self._dying):
            if stage.holders:
                arrays = [_as_array(values[node]) for node in stage.segment.inputs]
                results = run(_describe_segment, stage.segment, *arrays)
                values.update(zip(stage.holders, results if len(stage.holders) > 1 else [results]))
                del arrays, results
            operands = [values[node] for node in stage.operands]
            for node in dying:
                del values[node]
            if stage.contraction is None or stage.result is None:
                return operands[0] if len(operands) == 1 else operands
            values[stage.result] = evaluate_contraction(stage.contraction, list(map(_as_array, operands)))
            del operands


def _as_array(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, np.generic) else value


def _describe_segment(segment: Segment, *inputs: Node) -> list[Node]:
    """An earlier stage's results may be of another kind than was foreseen, as with wider indices."""
    copies = copied(segment.graph, dict(zip(segment.inputs, inputs)))
    return [copies[node] for node in segment.graph]
