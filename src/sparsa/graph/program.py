"""A graph without its sizes, as plain, hashable data: the key of the kernel cache."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsa.formats.encoding import Encoding
from sparsa.formats.selectors import BlockRole
from sparsa.graph.kind import INT32_LIMIT, Kind, kind_of
from sparsa.graph.nodes import Node, in_order
from sparsa.graph.operations import ArrayOp, Constant, IndexNest, Input, Scan, TopK, loops_in


class Step(NamedTuple):
    """One operation of a program. Arrays are numbered: the inputs, and then the results of the steps."""

    op: ArrayOp
    operands: tuple[int, ...]
    result: Kind
    fixed: Encoding | None
    sizes: tuple[int | None, ...]
    """For each dimension of the result, the number of its size among the program's, unless an operand gives it."""
    hints: tuple[str, ...]
    """The fields of `kernel.kernel.Hints` that hold."""


class Program(NamedTuple):
    """The steps of one kernel, which takes the inputs' fields and then `size_count` integers."""

    inputs: tuple[Kind, ...]
    size_count: int
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    def kind(self, number: int) -> Kind:
        return self.inputs[number] if number < len(self.inputs) else self.steps[number - len(self.inputs)].result


class ByRows(ArrayOp):
    """Runs a program on one block of rows after another. Only `NthResult` reads it."""

    name = "by_rows"
    program: Program
    roles: tuple[BlockRole, ...]


class NthResult(ArrayOp):
    """One of the arrays that a step makes."""

    number: int

    def text(self, result: str, operands: Sequence[str]) -> str:
        return f"{result} = result {self.number} of {operands[0]}"


Arguments = tuple[np.ndarray | int, ...]
"""What a kernel takes after its inputs' fields: constants and sizes."""


def program_of(inputs: Sequence[Node], outputs: Sequence[Node]) -> tuple[Program, Arguments]:
    """The program that computes the outputs, and the arguments that give it their sizes."""
    nodes = in_order(outputs)
    constants = {node: node.op.value for node in nodes if isinstance(node.op, Constant)}
    computed = [node for node in nodes if not isinstance(node.op, (Input, Constant))]
    numbers = {node: number for number, node in enumerate((*inputs, *constants, *computed))}
    sizes: list[int] = []
    steps = []
    for node in computed:
        slots: list[int | None] = [None] * node.ndim
        for dim in _dims_without_source(node):
            slots[dim] = len(sizes)
            sizes.append(node.shape[dim])
        operands = tuple(numbers[operand] for operand in node.operands)
        steps.append(Step(node.op, operands, _plain(node.kind), node.fixed, tuple(slots), _hints(node)))
    kinds = tuple(_plain(node.kind) for node in (*inputs, *constants))
    program = Program(kinds, len(sizes), tuple(steps), tuple(numbers[node] for node in outputs))
    return program, (*constants.values(), *sizes)


def _dims_without_source(node: Node) -> Sequence[int]:
    """Those whose size a kernel cannot read from an operand."""
    if isinstance(node.op, NthResult | Scan | TopK):
        return ()
    if not isinstance(node.op, IndexNest):
        return range(node.ndim)
    given = loops_in(node.op.subscripts) | {None}
    return [dim for dim, loop in enumerate(node.op.result) if loop not in given]


def _plain(kind: Kind) -> Kind:
    """The kind without what the sizes say, which goes into the hints."""
    is_plain = not (kind.is_ragged or kind.is_hypersparse or kind.needs_64_bits) or not kind.is_canonical
    return kind if is_plain else kind_of(kind.encoding, kind.dtype, kind.ndim)


def _hints(node: Node) -> tuple[str, ...]:
    arrays = (*node.operands, node)
    hints = {
        "hypersparse": any(array.kind.is_hypersparse for array in arrays),
        "whole_blocks": not any(array.kind.is_ragged for array in arrays),
        "narrow": all(size <= INT32_LIMIT for array in arrays for size in array.shape),
    }
    return tuple(name for name, holds in hints.items() if holds)


def widened(program: Program) -> Program:
    """The program with the next wider indices in every result whose widths are open."""
    return program._replace(steps=tuple(map(_widened, program.steps)))


def _widened(step: Step) -> Step:
    encoding, fixed = step.result.encoding, step.fixed
    if isinstance(step.op, ByRows):
        return step._replace(op=ByRows(widened(step.op.program), step.op.roles))
    if encoding is None:
        return step
    width = 32 if min(encoding.pos_width, encoding.crd_width) < 32 and fixed is None else 64
    pos_width = (fixed and fixed.pos_width) or max(width, encoding.pos_width)
    crd_width = (fixed and fixed.crd_width) or max(encoding.crd_width, 32)
    wider = replace(encoding, pos_width=pos_width, crd_width=crd_width)
    return step._replace(result=kind_of(wider, step.result.dtype, step.result.ndim))
