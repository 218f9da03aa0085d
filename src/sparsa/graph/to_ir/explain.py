"""A program as text: its steps in index notation, and then the kernels that the planner makes of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.ir import Block

from sparsa.backend.target import host
from sparsa.compiler.lowering.ranking import ranked_plan
from sparsa.compiler.passes.stage_conversions import stage_conversions
from sparsa.configuration import Options
from sparsa.graph.printing import array_names, format_text, inner_names, program_text
from sparsa.graph.program import ByRows, Program
from sparsa.graph.to_ir.steps import STEP, build
from sparsa.ir import types
from sparsa.ir.attributes import integer_of
from sparsa.kernel.kernel import kernel_of
from sparsa.kernel.plan import Plan
from sparsa.planner.dense_layouts import choose_transposition
from sparsa.planner.planner import choose_plan
from sparsa.planner.traversal import sparse_inputs, walked_levels


def _loops(plan: Plan, operands: Sequence[str]) -> Iterator[str]:
    for depth, loop in enumerate(() if plan.flat else plan.order):
        walks = [
            f"{'search' if (operand, level) in plan.searched else 'level'} {level} of {operands[operand]}"
            for operand in sparse_inputs(plan.space.kernel)
            if (level := walked_levels(plan.space, operand).get(loop)) is not None
        ]
        yield f"    {'  ' * depth}for d{loop} in {' and '.join(walks) or 'its extent'}"


def _kernels(block: Block, program: Program, options: Options, names: Sequence[str]) -> Iterator[str]:
    known: dict[Any, str] = dict(zip(block.args, names))
    for op in block.ops:
        if op.name != "linalg.generic" and not op.name.startswith("sparsa."):
            continue
        result, number = op.results[0], integer_of(op, STEP) if STEP in op.attributes else None
        name = known[result] = f"c{len(known)}" if number is None else names[number]
        step = None if number is None else program.steps[number - len(program.inputs)]
        if step is not None and isinstance(step.op, ByRows):
            yield f"  {name}: for each block of rows"
            own = inner_names(step.op, name, [names[x] for x in step.operands])
            inner = _kernels(op.regions[0].block, step.op.program, options, own)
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
            formats = format_text(inputs[0].encoding), format_text(types.encoding_of(result.type))
            name += f", a conversion of {operands[0]} from {formats[0]} to {formats[1]}"
        yield f"  {name}: {plan}{', keeping only the top k of each fiber' * is_ranked}"
        yield from _loops(plan, operands)
        if not is_ranked and (transposition := choose_transposition(plan.space.kernel, options, host())):
            copied = ", ".join([*operands, "the result"][number] for number in transposition.encodings)
            yield f"    or, where the entries are many, the same on transposed copies of {copied}"


def explain(program: Program, options: Options) -> str:
    module, _ = build(program, options)
    stage_conversions(module, options)
    block = next(iter(module.body.block.ops)).regions[0].block
    return "\n".join([program_text(program), "kernels", *_kernels(block, program, options, array_names(program))])
