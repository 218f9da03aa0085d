"""Lowers the steps of a long function as functions of their own, and equal steps as one.

    y = A @ x;  z = A @ y    =>    step(M, v) { M @ v };  y = step(A, x);  z = step(A, y)

LLVM takes more than linear time in the size of a function, and an unrolled Python loop repeats a few steps.
"""

from collections.abc import Hashable, Iterator, Sequence

from xdsl.ir import Operation, SSAValue

from sparsa.compiler.lowering.function import HANDLERS, FunctionLowering
from sparsa.compiler.lowering.values import Exclusive, Lowered, Uniform
from sparsa.emit.storage import Storage
from sparsa.ir.array_ops import STEP
from sparsa.ir.attributes import defining_op, producer
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.kernel.kernel import is_empty
from sparsa.kernel.scalar_ops import is_literal_zero

SHARED_STEP = "sparsa.shared_step"
"""Marks the function of a step."""

_CONSTANTS = ("arith.constant", "complex.constant")
_IN_PLACE = ("sparsa.scan",)


def is_step(op: Operation) -> bool:
    """Whether the op is a kernel or a move."""
    return op.name == "linalg.generic" or op.dialect_name() == "sparsa"


def lower_apart(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Calls the step's function, which borrows what it reads. A step that may update a tensor in place stays inline."""
    inputs, form = _form(op)
    given = [lowering.values[value] for value in inputs]
    is_fresh = isinstance(lowering.values[op.operands[-1]], Uniform) and op.name not in _IN_PLACE
    is_plain = all(isinstance(x, Value | Uniform) or type(x) in (Storage, Exclusive) for x in given)
    parts = [part for value in given for part in _parts(value)] if is_plain else []
    variables = list({part.ssa: part for part in parts if not producer(part.ssa, *_CONSTANTS)}.values())
    if not is_fresh or not variables:
        return HANDLERS[op.name](lowering, op)
    numbers = {part.ssa: number for number, part in enumerate(variables)}
    encodings = tuple(x.encoding if isinstance(x, Storage) else None for x in given)
    key = form, encodings, tuple(numbers.get(part.ssa, _literal(part.ssa)) for part in parts)

    def body(b: Builder, *parameters: Value) -> list[Value]:
        inner = FunctionLowering(lowering.shared, lowering.overrides)
        inner.b = b
        copies = (parameters[numbers[x.ssa]] if x.ssa in numbers else _constant(b, x) for x in parts)
        inner.values.update({name: _with_parts(value, copies) for name, value in zip(inputs, given)})
        with inner.temporaries():
            results = HANDLERS[op.name](inner, op)
        lowering.shared.steps[key] = op, results
        return [part for result in results for part in _parts(result)]

    returned = iter(lowering.outliner.call("step", key, variables, body, SHARED_STEP))
    first, models = lowering.shared.steps[key]
    plans = lowering.shared.plans
    plans.update({own: plans[other] for own, other in zip(op.walk(), first.walk()) if other in plans})
    return [_with_parts(model, returned) for model in models]


def _form(op: Operation) -> tuple[list[SSAValue], Hashable]:
    """The values that the op takes from outside, and a description that ops share if they do the same with theirs."""
    numbers: dict[SSAValue, int] = {}
    inputs, form = [], []
    for nested in op.walk():
        for operand in nested.operands:
            if operand not in numbers:
                numbers[operand] = len(numbers)
                inputs.append(operand)
                # The planner asks where a value comes from, for zeros and for empty tensors.
                form.append((operand.type, _literal(operand), is_literal_zero(operand), is_empty(operand)))
        arguments = [x for region in nested.regions for block in region.blocks for x in block.args]
        for value in (*nested.results, *arguments):
            numbers[value] = len(numbers)
        hints = {name: x for name, x in nested.attributes.items() if name != STEP}
        settings = tuple((name, str(x) if name == "value" else x) for name, x in (nested.properties | hints).items())
        lengths = tuple(len(list(region.walk())) for region in nested.regions)
        uses = tuple(numbers[operand] for operand in nested.operands)
        form.append((nested.name, nested.location, settings, uses, nested.result_types, lengths))
    return inputs, tuple(form)


def _literal(value: SSAValue) -> str | None:
    """A constant with its type, as text, because 0.0 and -0.0 are equal keys."""
    constant = producer(value, *_CONSTANTS)
    return None if constant is None else str(constant.properties["value"])


def _constant(b: Builder, model: Value) -> Value:
    """The same constant in another function."""
    if model.constant is not None:
        return b.constant(model.constant, model.type)
    op = defining_op(model.ssa)
    return b.value(op.name, (), model.type, op.properties)


def _parts(value: Lowered) -> list[Value]:
    if isinstance(value, Value):
        return [value]
    assert isinstance(value, Storage | Uniform)
    return [*value.sizes, *(value.buffers if isinstance(value, Storage) else [value.value])]


def _with_parts(model: Lowered, parts: Iterator[Value]) -> Lowered:
    """The inverse of `_parts`. It forgets that a tensor is `Exclusive`."""
    if not isinstance(model, Storage | Uniform):
        return next(parts)
    sizes = tuple(next(parts) for _ in model.sizes)
    if isinstance(model, Uniform):
        return Uniform(sizes, next(parts))
    return Storage(model.encoding, sizes, tuple(next(parts) for _ in model.buffers))
