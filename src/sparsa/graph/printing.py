"""A program as text: its inputs, and its steps in index notation."""

from collections.abc import Iterator, Sequence

from sparsa.formats.encoding import Encoding
from sparsa.formats.names import format_name
from sparsa.graph.program import ByRows, Program


def format_text(encoding: Encoding | None) -> str:
    return "dense" if encoding is None else format_name(encoding.with_widths(0, 0))


def array_names(program: Program) -> list[str]:
    return [*(f"a{n}" for n in range(len(program.inputs))), *(f"t{n}" for n in range(len(program.steps)))]


def inner_names(op: ByRows, result: str, operands: Sequence[str]) -> list[str]:
    """The names of the arrays in the program of a step by rows."""
    return [*operands, *(f"{result}.{n}" for n in range(len(op.program.steps)))]


def _steps(program: Program, names: Sequence[str]) -> Iterator[str]:
    for name, step in zip(names[len(program.inputs) :], program.steps):
        operands = [names[number] for number in step.operands]
        if isinstance(step.op, ByRows):
            inner = inner_names(step.op, name, operands)
            yield f"  {step.op.text(name, operands)}"
            yield from (f"  {line}" for line in _steps(step.op.program, inner))
            yield f"    yield {', '.join(inner[number] for number in step.op.program.outputs)}"
        else:
            yield f"  {step.op.text(name, operands)}  : {format_text(step.result.encoding)} {step.result.dtype}"


def program_text(program: Program) -> str:
    names = array_names(program)
    inputs = [
        f"  {name} : {format_text(x.encoding)} {x.dtype}, rank {x.ndim}" for name, x in zip(names, program.inputs)
    ]
    results = ", ".join(names[number] for number in program.outputs)
    return "\n".join(["inputs", *inputs, "steps", *_steps(program, names), f"  return {results}"])
