"""What a graph would run for given arrays, as text: its programs and the steps of its contractions."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from sparsa.array.optimizer.plans import Fields, Plans, stages_of
from sparsa.array.runners import planned
from sparsa.backend.target import host
from sparsa.configuration import current
from sparsa.graph.nodes import Node
from sparsa.graph.optimizer.choice import Optimizer
from sparsa.graph.optimizer.ordering import Tree, steps_in
from sparsa.graph.optimizer.summands import Contraction, Reference
from sparsa.graph.to_ir.explain import explain


def explained(inputs: Sequence[Node], outputs: Sequence[Node], fields: Fields) -> str:
    optimizer = Optimizer(outputs, host().tuning)
    stages = stages_of(Plans(inputs, outputs, optimizer).graph_for(fields))
    if len(stages) == 1:
        return explain(planned(inputs, outputs)[0], current())
    sections = []
    for stage in stages:
        if stage.holders:
            sections.append(explain(planned(stage.segment.inputs, stage.segment.graph)[0], current()))
        if stage.contraction is not None:
            sections.append("\n".join(["contraction", *(f"  {line}" for line in _lines(stage.contraction))]))
    return "\n\n".join(sections)


def _indexed(name: str, labels: Sequence[int | None]) -> str:
    letters = ["0" if x is None else ascii_lowercase[(x + 8) % 26] + "'" * (x // 26) for x in labels]
    return f"{name}[{', '.join(letters)}]" if letters else name


def _lines(node: Node) -> Iterator[str]:
    op, terms, names, done = node.op, [], {}, {}
    assert isinstance(op, Contraction)
    for number, operand in enumerate(node.operands):
        yield f"f{number} : {'sparse' if operand.is_sparse else 'dense'} {operand.dtype}, shape {operand.shape}"
    for summand in op.summands:

        def name_of(tree: Tree, factors: Sequence[Reference] = summand.factors) -> str:
            if tree.factor is None:
                return _indexed(names.setdefault(id(tree), f"s{len(names)}"), sorted(tree.size.labels))
            operand, labels, is_divisor = factors[tree.factor]
            return _indexed(f"{'1/' * is_divisor}f{operand}", labels)

        for step in steps_in(summand.order):
            size = f"{step.size.entries:.2g} {'entries' if step.size.sparse else 'cells'}"
            product = " * ".join(map(name_of, step.parts))
            name, (form, _) = name_of(step), op.repeats.get(id(step), (id(step), None))
            how = f"as {done[form]}" if form in done else f"{step.strategy.value}, work {step.work:.2g}, {size}"
            done.setdefault(form, name)
            yield f"{name} = {product}  : {how}"
        terms.append(f"{summand.coefficient} * " * (summand.coefficient != 1) + name_of(summand.order))
    yield f"{_indexed('result', op.result)} = {' + '.join(terms)}"
