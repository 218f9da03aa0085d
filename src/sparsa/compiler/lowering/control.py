"""Lowers structured control flow. Block arguments and results own what they carry."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from sparsa.compiler.lowering import lifetimes
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.values import Lowered
from sparsa.compiler.passes.rewriting import assign
from sparsa.emit.iterate.walking import each_index
from sparsa.errors import ExecutionError
from sparsa.ir.attributes import operand_groups, terminator
from sparsa.ir.value import Value


class Slots:
    """The values that flow into `names`, which are block arguments or results."""

    def __init__(self, lowering: FunctionLowering, names: Sequence[SSAValue]) -> None:
        self.lowering, self.convention = lowering, lowering.convention
        self.slots = [(name, lifetimes.is_open(name, lowering.open_arguments)) for name in names]
        self.types: list[Attribute] = [x for name, o in self.slots for x in self.convention.flat_types(name.type, o)]

    def flatten(self, values: Sequence[Lowered]) -> list[Value]:
        """Takes a value for each slot."""
        parts: list[Value] = []
        for value, (name, is_open) in zip(values, self.slots, strict=True):
            ready = self.lowering.opened(value, name.type) if is_open else self.lowering.closed(value)
            parts += self.convention.flatten(ready, name.type, is_open)
        return parts

    def take(self, operands: Sequence[SSAValue], op: Operation) -> list[Value]:
        """As `flatten`, for operands of `op`."""
        return self.flatten([self.lowering.take_any(operand, op) for operand in operands])

    def unflatten(self, parts: Sequence[Value]) -> list[Lowered]:
        """The inverse of `flatten`."""
        remaining = iter(parts)
        return [self.convention.unflatten(remaining, name.type, is_open) for name, is_open in self.slots]

    def define(self, parts: Sequence[Value]) -> None:
        """Gives the names these parts."""
        for (name, _), value in zip(self.slots, self.unflatten(parts)):
            self.lowering.define(name, value)

    @contextmanager
    def block(self) -> Iterator[Block]:
        """Builds a block whose arguments are the slots."""
        b = self.lowering.b
        with b.inside(Block(arg_types=self.types)) as frame:
            self.define([Value(b, argument) for argument in frame.block.args])
            yield frame.block


class Carried:
    """What a loop over `block` carries from one iteration to the next, in the builder's variables."""

    def __init__(self, lowering: FunctionLowering, op: Operation, initial: Sequence[SSAValue]) -> None:
        self.lowering, self.block = lowering, op.regions[0].block
        self.leading = self.block.args[: len(self.block.args) - len(initial)]
        self.slots = Slots(lowering, self.block.args[len(self.leading) :])
        self.variables = [lowering.b.variable(part) for part in self.slots.take(initial, op)]

    def iterate(self, leading: Sequence[Value]) -> None:
        """Emits the body, given the arguments that come before the carried ones."""
        self.lowering.values.update(zip(self.leading, leading, strict=True))
        self.slots.define([variable.get() for variable in self.variables])
        assign(self.variables, self.slots.flatten(self.lowering.lower_block(self.block)))

    def results(self) -> list[Lowered]:
        """What the last iteration left."""
        return self.slots.unflatten([variable.get() for variable in self.variables])


def _checked_step(step: Value) -> Value:
    step.b.require(step > 0, ExecutionError, "the step of a loop must be positive")
    return step


@handles("scf.for")
def _for(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    (start, end, step), carried = lowering.scalars(op.operands[:3]), Carried(lowering, op, op.operands[3:])
    with lowering.b.for_(start, end, _checked_step(step)) as index:
        carried.iterate([index])
    return carried.results()


@handles("scf.while")
def _while(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (test, body) = lowering.b, (region.block for region in op.regions)
    entering, leaving = Slots(lowering, test.args), Slots(lowering, body.args)
    initial = entering.take(op.operands, op)
    with entering.block() as before:
        condition, *forwarded = lowering.lower_block(test)
        assert isinstance(condition, Value)
        b.op("scf.condition", [condition, *leaving.flatten(forwarded)])
    with leaving.block() as after:
        b.op("scf.yield", entering.flatten(lowering.lower_block(body)))
    return leaving.unflatten(b.results(b.op("scf.while", initial, leaving.types, {}, [Region(before), Region(after)])))


def _choose(
    lowering: FunctionLowering, op: Operation, arms: Sequence[Callable[[list[SSAValue]], list[Lowered]]]
) -> list[Lowered]:
    """Each arm inherits the values that die at `op`, so that it can update them in place."""
    slots, inherited = Slots(lowering, op.results), lowering.inheritance()
    then, otherwise = (lambda arm=arm: slots.flatten(arm(inherited)) for arm in arms)
    return slots.unflatten(lowering.b.choose(lowering.scalar(op.operands[0]), then, otherwise))


@handles("scf.if")
def _if(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    blocks = [region.blocks[0] if region.blocks else Block() for region in op.regions]
    return _choose(lowering, op, [lambda inherited, x=x: lowering.lower_block(x, inherited) for x in blocks])


@handles("arith.select")
def _select(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Between two tensors or memrefs."""

    def arm(chosen: SSAValue, inherited: list[SSAValue]) -> list[Lowered]:
        lowering.owned.update(dict.fromkeys(inherited))
        result = lowering.take_any(chosen, op)
        lowering.drop(inherited)
        return [result]

    return _choose(lowering, op, [lambda inherited, x=x: arm(x, inherited) for x in op.operands[1:]])


@handles("scf.execute_region", "memref.alloca_scope")
def _inline(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    return lowering.lower_block(op.regions[0].block, lowering.inheritance())


@handles("scf.parallel")
def _parallel(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Runs the iterations in order, so that what they print or reduce is the same on every run."""
    b, block, groups = lowering.b, op.regions[0].block, operand_groups(op)
    starts, ends, steps = (lowering.scalars(groups[name]) for name in ("lowerBound", "upperBound", "step"))
    counts = [((end - start).max(0) + step - 1) // _checked_step(step) for start, end, step in zip(starts, ends, steps)]
    slots = Slots(lowering, op.results)
    totals = [b.variable(part) for part in slots.take(groups["initVals"], op)]
    with each_index(counts) as numbers:
        lowering.values.update(zip(block.args, (x + n * step for x, n, step in zip(starts, numbers, steps))))
        terms, merged = lowering.lower_block(block), []
        for region, *pair in zip(terminator(block).regions, slots.unflatten([x.get() for x in totals]), terms):
            for argument, value in zip(region.block.args, pair):
                lowering.define(argument, value)
            merged += lowering.lower_block(region.block)
        assign(totals, slots.flatten(merged))
    return slots.unflatten([total.get() for total in totals])
