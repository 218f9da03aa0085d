"""Runs a graph as compiled programs with tasks between them that Python carries out, such as calls of BLAS."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from sparsa.array.annotations import Result
from sparsa.array.runners import Runner
from sparsa.array.sparse_array import make_array
from sparsa.array.unoptimized import fields_of, input_node, key_of, with_fills
from sparsa.formats.layout import layout_of
from sparsa.graph.nodes import Node, copied
from sparsa.graph.operations import Input
from sparsa.graph.segments import cut

type Compile = Callable[[Sequence[Node], Sequence[Node]], Runner]
"""Gives the runner for these inputs and outputs."""


class Subgraph:
    """A part of a graph. The arrays that it gets may be of other kinds than were foreseen, as with wider indices."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self._runners: dict[tuple[Hashable, ...], Runner] = {}

    def run(self, compile: Compile, arrays: Sequence[Result]) -> list[Result]:
        arrays = list(map(_as_array, arrays))
        key = tuple(map(key_of, arrays))
        if key not in self._runners:
            inputs = list(map(input_node, arrays))
            copies = copied(self.outputs, dict(zip(self.inputs, inputs)))
            self._runners[key] = compile(with_fills(inputs), [copies[node] for node in self.outputs])
        results = self._runners[key](*(field for array in arrays for field in fields_of(array)))
        return results if len(self.outputs) > 1 else [results]


def _as_array(value: Result) -> Result:
    return np.asarray(value) if isinstance(value, np.generic) else value


class HostTask(NamedTuple):
    """Computes the values of `results` from those of `operands`."""

    operands: Sequence[Node]
    results: Sequence[Node]
    run: Callable[[list[Result]], Sequence[Result]]


class Stage(NamedTuple):
    """A program, and then the task that reads its results. The last stage has none, and gives the outputs."""

    program: Subgraph
    holders: list[Node]
    """The inputs by which later stages read the program's outputs, and then the task's."""
    task: HostTask | None
    operands: list[Node]
    """The inputs that hold the task's operands, or else the outputs."""


def stages_of(outputs: Sequence[Node], tasks: Sequence[HostTask]) -> list[Stage]:
    """`tasks` are in an order in which they can run."""
    computed: dict[Node, Node] = {}
    stages = []
    for task in (*tasks, None):
        wanted = outputs if task is None else task.operands
        # An output that is an input still takes a copy.
        missing = {x: None for x in wanted if x not in computed and (task is None or not x.is_input)}
        segment = cut(list(missing), outputs if task is not None and missing else (), computed)
        holders = {x: Node(Input(), (), x.shape, x.kind) for x in (*segment.outputs, *(task.results if task else ()))}
        computed |= holders
        program = Subgraph(segment.inputs, segment.graph)
        stages.append(Stage(program, list(holders.values()), task, [computed.get(x, x) for x in wanted]))
    return stages


def places_of(inputs: Sequence[Node]) -> dict[Node, slice]:
    """Where each input's fields are among a kernel's arguments."""
    places, start = {}, 0
    for node in inputs:
        count = 1 if node.kind.encoding is None else node.ndim + len(layout_of(node.encoding).fields) + 1
        places[node], start = slice(start, start + count), start + count
    return places


class Staged:
    """The runner of some stages. It frees each temporary after the last that reads it."""

    def __init__(self, inputs: Sequence[Node], stages: Sequence[Stage], compile: Compile) -> None:
        self._places, self._stages, self._compile = places_of(inputs), stages, compile
        last = {x: number for number, stage in enumerate(stages) for x in (*stage.program.inputs, *stage.operands)}
        self._dying: list[list[Node]] = [[] for _ in stages]
        for node, number in last.items():
            self._dying[number].append(node)

    def __call__(self, *fields: np.ndarray | int) -> Result:
        values: dict[Node, Result] = {
            node: fields[place.start] if node.kind.encoding is None else make_array(node.kind, fields[place])
            for node, place in self._places.items()
        }
        operands = []
        for (program, holders, task, wanted), dying in zip(self._stages, self._dying):
            if program.outputs:
                values.update(zip(holders, program.run(self._compile, [values[node] for node in program.inputs])))
            operands = [values[node] for node in wanted]
            for node in dying:
                del values[node]
            if task is not None:
                values.update(zip(holders[len(program.outputs) :], task.run(list(map(_as_array, operands)))))
                operands.clear()
        return operands[0] if len(operands) == 1 else operands
