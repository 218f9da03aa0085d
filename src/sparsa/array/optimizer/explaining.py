"""What a graph would run for given arrays, as text: its programs and the steps of its contractions."""

import itertools
import math
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from sparsa.array.optimizer.blas_blocks import BlockLoop, block_loops
from sparsa.array.optimizer.plans import Plans
from sparsa.array.optimizer.stages import Subgraph, places_of, stages_of
from sparsa.array.optimizer.statistics import statistics_of
from sparsa.array.runners import fused, runner_for
from sparsa.array.unoptimized import Fields
from sparsa.backend.target import host
from sparsa.configuration import current
from sparsa.graph.nodes import Node, in_order
from sparsa.graph.operations import Constant, IndexNest, Input
from sparsa.graph.optimizer.choice import Optimizer
from sparsa.graph.optimizer.ordering import Tree, steps_in
from sparsa.graph.optimizer.propagation import Propagation
from sparsa.graph.optimizer.summands import Contraction, Reference
from sparsa.graph.program import program_of
from sparsa.graph.to_ir.explain import explain


def explained(inputs: Sequence[Node], outputs: Sequence[Node], fields: Fields) -> str:
    """`fields` are those of the inputs."""
    optimizer = Optimizer(outputs, host().tuning)
    roots, loops = block_loops(outputs, optimizer)
    if loops:
        stages = stages_of(roots, [loop.task(runner_for) for loop in loops])
        tasks = [_loop_text(loop) for loop in loops]
    else:
        stages = Plans(inputs, outputs, optimizer).stages_for(fields)
        tasks = ["\n  ".join(["contraction", *_lines(stage.task.results[0])]) for stage in stages if stage.task]
    places = places_of(inputs)
    with_skew = any(sum(x.is_sparse for x in node.operands) > 1 for node in in_order(outputs))
    known = Propagation({x: statistics_of(x.kind, fields[places[x]], with_skew) for x in inputs if x.is_sparse})
    if not tasks:
        return _program_text(Subgraph(inputs, outputs), known)
    sections = []
    for (program, holders, task, _), text in itertools.zip_longest(stages, tasks):
        sections += [_program_text(program, known) if program.outputs else None, text]
        for holder, node in zip(holders, (*program.outputs, *(task.results if task else ()))):
            known.assume(holder, known.of(node))
    return "\n\n".join(filter(None, sections))


def _loop_text(loop: BlockLoop) -> str:
    block = _program_text(loop.graph(loop.block_rows), Propagation({}))
    return f"for each block of {loop.block_rows} rows, with dense products by BLAS\n{block}"


def _program_text(graph: Subgraph, known: Propagation) -> str:
    roots = fused(graph.outputs)
    lines = [explain(program_of(graph.inputs, roots)[0], current()), "estimates"]
    for number, node in enumerate(node for node in in_order(roots) if not isinstance(node.op, Input | Constant)):
        statistics = known.of(node)
        size = f"{math.prod(node.shape):.2g} cells" if statistics is None else f"{statistics.entries:.2g} entries"
        work = f"work {known.cost_of(node, host().tuning):.2g}, " if isinstance(node.op, IndexNest) else ""
        lines.append(f"  t{number}: {work}{size}")
    return "\n".join(lines)


def _indexed(name: str, labels: Sequence[int | None]) -> str:
    letters = ["0" if x is None else ascii_lowercase[(x + 8) % 26] + "'" * (x // 26) for x in labels]
    return f"{name}[{', '.join(letters)}]" if letters else name


def _lines(node: Node) -> Iterator[str]:
    op, terms, names, done = node.op, [], {}, {}
    assert isinstance(op, Contraction)
    for number, operand in enumerate(node.operands):
        yield f"f{number} : {'sparse' if operand.is_sparse else 'dense'} {operand.dtype}, shape {operand.shape}"
    for summand in (*op.summands, *filter(None, [op.pattern])):

        def name_of(tree: Tree, factors: Sequence[Reference] = summand.factors) -> str:
            if tree.factor is None:
                return _indexed(names.setdefault(id(tree), f"s{len(names)}"), sorted(tree.size.labels))
            operand, labels, is_divisor, is_conjugated = factors[tree.factor]
            return _indexed(f"{'1/' * is_divisor}{'conj ' * is_conjugated}f{operand}", labels)

        for step in steps_in(summand.order):
            size = f"{step.size.entries:.2g} {'entries' if step.size.sparse else 'cells'}"
            product = " * ".join(map(name_of, step.parts))
            name, (form, _) = name_of(step), op.repeats.get(id(step), (id(step), None))
            how = f"as {done[form]}" if form in done else f"{step.strategy.value}, work {step.work:.2g}, {size}"
            done.setdefault(form, name)
            yield f"{name} = {product}  : {how}"
        terms.append(f"{summand.coefficient} * " * (summand.coefficient != 1) + name_of(summand.order))
    yield f"{_indexed('result', op.result)} = {(' at ' if op.pattern else ' + ').join(terms)}"
