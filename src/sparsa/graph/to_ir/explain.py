"""Explains a program: its steps, and the plans that the pipeline emits its kernels with."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from sparsa.backend.target import host
from sparsa.compiler.lowering.function import FUSED_WORK, KernelPlans
from sparsa.compiler.pipeline import lower
from sparsa.configuration import Options
from sparsa.formats.selectors import BlockRole
from sparsa.graph.printing import array_names, format_text, inner_names, program_text
from sparsa.graph.program import ByRows, Program
from sparsa.graph.to_ir.steps import build
from sparsa.ir import types
from sparsa.ir.array_ops import STEP
from sparsa.ir.attributes import integer_of, terminator
from sparsa.kernel.kernel import kernel_of
from sparsa.kernel.plan import Plan


def explain(program: Program, options: Options) -> str:
    """Lowers the program as a call would, and describes what came of it."""
    module, _ = build(program)
    # Lowering takes the function on tensors out of the module, and leaves it as the last pass saw it.
    (function,) = module.ops
    plans = lower(module, options, host())
    return "\n".join([program_text(program), "kernels", kernels_text(program, function, plans)])


def kernels_text(program: Program, function: Operation, plans: KernelPlans) -> str:
    """The kernels and moves of a program's function, once it has been lowered with these plans."""
    body, names = function.regions[0].block, array_names(program)
    listing = _Listing(plans, program, names, dict(zip(body.args, names)))
    lines = list(listing.block(body))
    # Some handlers convert by calling a kernel that is a function of its own.
    lines += [line for op in plans if not function.is_ancestor(op) for line in listing.kernel(op)]
    return "\n".join(_indented(lines))


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _loops(plan: Plan, operands: Sequence[str]) -> Iterator[str]:
    if plan.flat:
        return
    for depth, loop in enumerate(plan.order):
        walks = [
            f"{'search' if (operand, level) in plan.searched else 'level'} {level} of {operands[operand]}"
            for operand, level in plan.space.walkers(loop).items()
        ]
        yield f"  {'  ' * depth}for d{loop} in {' and '.join(walks) or 'its extent'}"


@dataclass
class _Listing:
    """Describes the ops of one program. `names` are those of its arrays, and `known` those of the tensors so far."""

    plans: KernelPlans
    program: Program
    names: Sequence[str]
    known: dict[SSAValue, str]

    def block(self, block: Block) -> Iterator[str]:
        for op in block.ops:
            if op in self.plans:
                yield from self.kernel(op)
            elif op.name == "scf.if":
                yield from self._two_forms(op)
            elif op.name == "sparsa.by_rows":
                yield from self._by_rows(op)
            elif op.name.startswith("sparsa."):
                yield f"{self._name(op)}: {op.name.removeprefix('sparsa.')}, walking its source in storage order"

    def kernel(self, op: Operation) -> Iterator[str]:
        plan, title = self.plans[op], self._name(op)
        inputs = kernel_of(op).inputs  # Equal steps share the plan of the first.
        operands = [self.known.get(access.tensor, "a temporary") for access in inputs]
        if STEP not in op.attributes:
            source, result = (format_text(types.encoding_of(x.type)) for x in (inputs[0].tensor, op.results[0]))
            title += f", a conversion of {operands[0]} from {source} to {result}"
        yield f"{title}: {plan.summary}{FUSED_WORK.get(op.name, '')}"
        yield from _loops(plan, operands)

    def _name(self, op: Operation) -> str:
        name = self.names[integer_of(op, STEP)] if STEP in op.attributes else f"c{len(self.known)}"
        return self.known.setdefault(op.results[0], name)

    def _two_forms(self, op: Operation) -> Iterator[str]:
        """What `transpose_dense` makes of a kernel."""
        transposed, direct = (region.block for region in op.regions)
        lines = _indented(self.block(transposed))
        copies = [x for x in transposed.ops if x in self.plans and STEP not in x.attributes]
        sources = [x.operands[0] for x in copies if not types.has_sparse_level(x.operands[0].type)]
        copied = ", ".join(self.known.get(source, "the result") for source in sources)
        yield f"where the entries are many, on transposed copies of {copied}"
        yield from lines
        yield "otherwise"
        yield from _indented(self.block(direct))
        self.known[op.results[0]] = self.known[terminator(direct).operands[0]]

    def _by_rows(self, op: Operation) -> Iterator[str]:
        step, body = self.program.steps[integer_of(op, STEP) - len(self.program.inputs)], op.regions[0].block
        assert isinstance(step.op, ByRows)
        name = self.names[integer_of(op, STEP)]
        names = inner_names(step.op, name, [self.names[number] for number in step.operands])
        varying = [own for own, role in zip(names, step.op.roles) if role in (BlockRole.CUT, BlockRole.REDUCED)]
        self.known |= zip(body.args, varying)
        self.known |= {result: f"result {result.index} of {name}" for result in op.results}
        inner = _Listing(self.plans, step.op.program, names, self.known)
        yield f"{name}: for each block of rows"
        yield from _indented(inner.block(body))
