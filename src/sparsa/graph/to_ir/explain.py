"""A program as text: its steps in index notation, and then the kernels that the planner makes of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.ir import Block

from sparsa.backend.target import host
from sparsa.compiler.lowering.ranking import ranked_plan
from sparsa.compiler.passes.stage_conversions import stage_conversions
from sparsa.configuration import Options
from sparsa.formats.encoding import Encoding
from sparsa.formats.names import format_name
from sparsa.graph.expressions import Expression
from sparsa.graph.nodes import Nest, Subscripts
from sparsa.graph.program import Program, Step
from sparsa.graph.to_ir.steps import STEP, build
from sparsa.ir import types
from sparsa.ir.attributes import integer_of
from sparsa.kernel.kernel import kernel_of
from sparsa.kernel.plan import Plan
from sparsa.planner.dense_layouts import choose_transposition
from sparsa.planner.planner import choose_plan
from sparsa.planner.traversal import sparse_inputs, walked_levels

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "either": "|"}


def _format(encoding: Encoding | None) -> str:
    return "dense" if encoding is None else format_name(encoding.with_widths(0, 0))


def _indexed(name: str, subscripts: Subscripts) -> str:
    return f"{name}[{', '.join('0' if x is None else f'd{x}' for x in subscripts)}]" if subscripts else name


def _text(expression: Expression, operands: Sequence[str]) -> str:
    name, dtype, *arguments = expression
    if name in ("operand", "index", "literal"):
        return operands[int(arguments[0])] if name == "operand" else f"{'d' * (name == 'index')}{arguments[0]}"
    parts = [_text(argument, operands) for argument in arguments]
    if name == "filled" and parts[1] == "0":
        return parts[0]
    if name == "at":
        return f"({parts[1]} at {parts[0]})"
    if name in _SYMBOLS:
        return f"({parts[0]} {_SYMBOLS[name]} {parts[1]})"
    return f"{dtype if name == 'cast' else name}({', '.join(parts)})"


def _steps(program: Program, names: Sequence[str]) -> Iterator[str]:
    for name, step in zip(names[len(program.inputs) :], program.steps):
        operands = [names[number] for number in step.operands]
        text = f"{name} = {step.op}({', '.join(operands)})"
        if step.op == "nest":
            nest: Nest = step.detail
            body = _text(nest.body, list(map(_indexed, operands, nest.subscripts)))
            if nest.combiner is not None:
                reduced = ", ".join(f"d{loop}" for loop in sorted(nest.loops - set(nest.result)))
                body = f"{nest.combiner.body[0]} over {reduced} of {body}"
            text = f"{_indexed(name, nest.result)} = {body}"
        yield f"  {text}  : {_format(step.result.encoding)} {step.result.dtype}"
        if step.op == "by_rows":
            yield from (f"  {line}" for line in _steps(step.detail.program, _inner_names(name, step, names)))


def _loops(plan: Plan, operands: Sequence[str]) -> Iterator[str]:
    for depth, loop in enumerate(() if plan.flat else plan.order):
        walks = [
            f"{'search' if (operand, level) in plan.searched else 'level'} {level} of {operands[operand]}"
            for operand in sparse_inputs(plan.space.kernel)
            if (level := walked_levels(plan.space, operand).get(loop)) is not None
        ]
        yield f"    {'  ' * depth}for d{loop} in {' and '.join(walks) or 'its extent'}"


def _inner_names(name: str, step: Step, names: Sequence[str]) -> list[str]:
    return [*(names[x] for x in step.operands), *(f"{name}.{x}" for x in range(len(step.detail.program.steps)))]


def _kernels(block: Block, program: Program, options: Options, names: Sequence[str]) -> Iterator[str]:
    known: dict[Any, str] = dict(zip(block.args, names))
    for op in block.ops:
        if op.name != "linalg.generic" and not op.name.startswith("sparsa."):
            continue
        result, number = op.results[0], integer_of(op, STEP) if STEP in op.attributes else None
        name = known[result] = f"c{len(known)}" if number is None else names[number]
        if number is not None and (step := program.steps[number - len(program.inputs)]).op == "by_rows":
            yield f"  {name}: for each block of rows"
            inner = _kernels(op.regions[0].block, step.detail.program, options, _inner_names(name, step, names))
            yield from (f"  {line}" for line in inner)
            continue
        if op.name not in ("linalg.generic", "sparsa.ranked_generic"):
            yield f"  {name}: {op.name.removeprefix('sparsa.')}, walking its source in storage order"
            continue
        is_ranked = op.name != "linalg.generic"
        plan = ranked_plan(op, options, host()) if is_ranked else choose_plan(kernel_of(op), options, host())
        inputs = plan.space.kernel.inputs
        operands = [known.get(access.tensor, "?") for access in inputs]
        if number is None:
            formats = _format(inputs[0].encoding), _format(types.encoding_of(result.type))
            name += f", a conversion of {operands[0]} from {formats[0]} to {formats[1]}"
        yield f"  {name}: {plan}{', keeping only the top k of each fiber' * is_ranked}"
        yield from _loops(plan, operands)
        if not is_ranked and (transposition := choose_transposition(plan.space.kernel, options, host())):
            copied = ", ".join([*operands, "the result"][number] for number in transposition.encodings)
            yield f"    or, where the entries are many, the same on transposed copies of {copied}"


def explain(program: Program, options: Options) -> str:
    names = [f"a{number}" for number in range(len(program.inputs))] + [f"t{n}" for n in range(len(program.steps))]
    inputs = [f"  {name} : {_format(x.encoding)} {x.dtype}, rank {x.ndim}" for name, x in zip(names, program.inputs)]
    results = ", ".join(names[number] for number in program.outputs)
    sections = ["inputs", *inputs, "steps", *_steps(program, names), f"  return {results}"]
    module, _ = build(program, options)
    stage_conversions(module, options)
    block = next(iter(module.body.block.ops)).regions[0].block
    return "\n".join([*sections, "kernels", *_kernels(block, program, options, names)])
