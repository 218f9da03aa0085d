"""Chooses a graph's plan by the statistics of each call."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sparsa.array.annotations import Result
from sparsa.array.optimizer.blas_blocks import block_loops
from sparsa.array.optimizer.contractions import Doubt, Evaluator
from sparsa.array.optimizer.stages import HostTask, Stage, Staged, places_of, stages_of
from sparsa.array.optimizer.statistics import statistics_of
from sparsa.array.runners import Runner, runner_for
from sparsa.array.unoptimized import Fields
from sparsa.backend.target import host
from sparsa.graph.nodes import Node, in_order
from sparsa.graph.optimizer.choice import Optimizer
from sparsa.graph.optimizer.estimates import Statistics
from sparsa.graph.optimizer.summands import Contraction


def optimized_runner(inputs: Sequence[Node], outputs: Sequence[Node]) -> Runner:
    """As `runner_for`, which it is for a graph whose plan no statistics could change."""
    optimizer = Optimizer(outputs, host().tuning)
    roots, loops = block_loops(outputs, optimizer)
    if loops:
        return Staged(inputs, stages_of(roots, [loop.task(optimized_runner) for loop in loops]), optimized_runner)
    return Plans(inputs, outputs, optimizer) if optimizer.readings else runner_for(inputs, outputs)


class Plans:
    """The runners of one graph, by the classes of its inputs' statistics."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node], optimizer: Optimizer) -> None:
        self._inputs, self._outputs, self._optimizer = inputs, outputs, optimizer
        places = places_of(inputs)
        self._sources = [(node, places[node], with_skew) for node, with_skew in optimizer.sources().items()]
        self._runners: dict[tuple[Statistics, ...], Runner] = {}

    def _statistics(self, fields: Fields) -> tuple[Statistics, ...]:
        return tuple([statistics_of(node.kind, fields[place], with_skew) for node, place, with_skew in self._sources])

    def stages_for(self, fields: Fields) -> list[Stage]:
        """What a call with these fields runs."""
        roots = self._optimizer.optimized({x[0]: own for x, own in zip(self._sources, self._statistics(fields))})
        contractions = [node for node in in_order(roots) if isinstance(node.op, Contraction)]
        return stages_of(roots, [HostTask(x.operands, [x], Evaluator(x)) for x in contractions])

    def __call__(self, *fields: np.ndarray | int) -> Result:
        key = self._statistics(fields)
        runner = self._runners.get(key)
        if runner is None:
            stages = self.stages_for(fields)
            is_one_program = len(stages) == 1
            runner = (
                runner_for(self._inputs, self._outputs) if is_one_program else Staged(self._inputs, stages, runner_for)
            )
            self._runners[key] = runner
        try:
            return runner(*fields)
        except Doubt:
            pass
        return self._cautious(*fields)

    @cached_property
    def _cautious(self) -> Runner:
        return Plans(self._inputs, self._outputs, Optimizer(self._outputs, host().tuning, is_cautious=True))
