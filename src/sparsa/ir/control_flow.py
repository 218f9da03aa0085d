"""Structured control flow over mutable variables. The block arguments and yields are derived."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, cast

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region

from sparsa.ir.attributes import terminator
from sparsa.ir.types import I32, INDEX
from sparsa.ir.value import Value, ValueLike

if TYPE_CHECKING:
    from sparsa.ir.builder import Builder

BOOKKEEPING = "sparsa.bookkeeping"
NO_POLL = "sparsa.no_poll"
"""Marks a loop that is known to end soon. Every other loop polls for Ctrl-C."""
MOST_UNPOLLED_STEPS = 1 << 12
"""Loops whose constant bounds give no more steps than this between them need no such mark."""


@cache
def segments(*sizes: int) -> dict[str, Attribute]:
    """The property that tells an op's groups of operands apart."""
    return {"operandSegmentSizes": DenseArrayBase.from_list(I32, sizes)}


class Frame:
    """A block under construction, and what the variables hold at its end."""

    __slots__ = ("arguments", "assigned", "block", "polls", "repeats", "values")

    def __init__(self, block: Block, repeats: bool = False) -> None:
        self.block = block
        self.repeats = repeats
        self.polls = True
        """Whether the loops that are opened in this block poll."""
        self.values: dict[Variable, Value] = {}
        self.assigned: dict[Variable, None] = {}
        """Variables from outside that this block sets."""
        self.arguments: dict[Variable, BlockArgument] = {}
        """Stand-ins for variables from outside: a loop cannot know yet whether it carries them."""

    def argument(self, variable: Variable) -> BlockArgument:
        if variable not in self.arguments:
            self.arguments[variable] = self.block.insert_arg(variable.type, len(self.block.args))
        return self.arguments[variable]

    def carry(self, variables: Sequence[Variable]) -> None:
        """Leaves exactly `variables`, in this order, as the block's trailing arguments."""
        stand_ins, self.arguments = self.arguments, {}
        for variable in variables:
            self.argument(variable)
        for variable, stand_in in stand_ins.items():
            carried = variable in self.arguments
            stand_in.replace_all_uses_with(self.arguments[variable] if carried else variable.get().ssa)
            self.block.erase_arg(stand_in)


class Variable:
    """A mutable value of fixed type."""

    __slots__ = ("b", "depth", "type")

    def __init__(self, initial: Value) -> None:
        self.b = initial.b
        self.type = initial.type
        self.depth = len(self.b.frames)
        self.b.frames[-1].values[self] = initial

    def get(self) -> Value:
        for frame in reversed(self.b.frames):
            value = frame.values.get(self)
            if value is not None:
                return value
            if frame.repeats:
                value = frame.values[self] = Value(self.b, frame.argument(self))
                return value
        raise AssertionError("a variable is read outside its scope")

    def set(self, value: ValueLike) -> None:
        frames = self.b.frames
        frames[-1].values[self] = self.b.operand(value, self.type)
        if self.depth < len(frames):
            frames[-1].assigned[self] = None

    def add(self, amount: ValueLike) -> None:
        """Adds to an index variable; a condition counts as 0 or 1."""
        self.set(self.get() + (amount.to_index() if isinstance(amount, Value) else amount))


class ControlFlow:
    """The part of `Builder` that opens and closes regions."""

    frames: list[Frame]

    @property
    def _builder(self) -> Builder:
        return cast("Builder", self)

    def variable(self, initial: ValueLike, type: Attribute = INDEX) -> Variable:
        return Variable(self._builder.operand(initial, type))

    @contextmanager
    def inside(self, block: Block, repeats: bool = False) -> Iterator[Frame]:
        """Appends to `block` for a while."""
        frame = Frame(block, repeats)
        frame.polls = repeats or self.frames[-1].polls
        self.frames.append(frame)
        try:
            yield frame
        finally:
            self.frames.pop()

    def region(self, arguments: Sequence[Attribute], body: Callable[..., Sequence[Value]], end: str) -> Region:
        """One block, whose terminator `end` carries what `body` makes of its arguments."""
        b = self._builder
        with self.inside(Block(arg_types=arguments)) as frame:
            b.op(end, body(*(Value(b, argument) for argument in frame.block.args)))
        assert not frame.assigned, "such a region cannot set variables from outside"
        return Region(frame.block)

    def _yield(self, frame: Frame, variables: Sequence[Variable]) -> Region:
        self.frames.append(frame)
        self._builder.op("scf.yield", [variable.get() for variable in variables])
        self.frames.pop()
        return Region(frame.block)

    def _close(
        self, name: str, operands: Sequence[Value], regions: Sequence[Region], variables: Sequence[Variable]
    ) -> Operation:
        op = self._builder.op(name, operands, [variable.type for variable in variables], regions=regions)
        for variable, result in zip(variables, op.results):
            variable.set(Value(self._builder, result))
        return op

    def _mark_polls(self, loop: Operation, polls: bool) -> None:
        if not (polls and self.frames[-1].polls):
            loop.attributes[NO_POLL] = self._builder.unit

    @contextmanager
    def polling(self, polls: bool) -> Iterator[None]:
        """Passes `polls` to the loops opened inside, but not to the loops within those."""
        frame = self.frames[-1]
        before, frame.polls = frame.polls, polls
        yield
        frame.polls = before

    @contextmanager
    def bookkeeping(self) -> Iterator[None]:
        """Marks the ops built inside: their loops go over tasks or chunks, never over entries. They do not poll."""
        block = self.frames[-1].block
        before = block.last_op
        with self.polling(False):
            yield
        for op in takewhile(lambda op: op is not before, reversed(block.ops)):
            if op.regions:
                op.attributes[BOOKKEEPING] = self._builder.unit

    @contextmanager
    def for_(
        self, start: ValueLike, end: ValueLike, step: ValueLike = 1, unroll: bool = False, polls: bool = True
    ) -> Iterator[Value]:
        """Counts from `start` up to `end`. `unroll` asks for straight code where the count is constant.

        A loop that is known to end soon, such as one pass over a buffer, need not poll for Ctrl-C.
        """
        b = self._builder
        bounds = [b.operand(bound) for bound in (start, end, step)]
        with self.inside(Block(arg_types=[bounds[0].type]), repeats=True) as frame:
            yield Value(b, frame.block.args[0])
        carried = list(frame.assigned)
        body = self._yield(frame, carried)
        frame.carry(carried)
        op = self._close("scf.for", bounds + [variable.get() for variable in carried], [body], carried)
        self._mark_polls(op, polls)
        if unroll:
            op.attributes["sparsa.unroll"] = b.unit

    @contextmanager
    def while_(self, condition: Callable[[], Value], polls: bool = True) -> Iterator[None]:
        """Repeats while `condition()` holds; it may read variables and set none. `polls` is as in `for_`."""
        b = self._builder
        with self.inside(Block(), repeats=True) as before:
            proceeds = condition()
        with self.inside(Block(), repeats=True) as after:
            yield
        carried = list(after.assigned)
        body = self._yield(after, carried)
        self.frames.append(before)
        b.op("scf.condition", [proceeds, *(variable.get() for variable in carried)])
        self.frames.pop()
        before.carry(carried)
        after.carry(carried)
        op = self._close("scf.while", [variable.get() for variable in carried], [Region(before.block), body], carried)
        self._mark_polls(op, polls)

    @contextmanager
    def when(self, condition: Value, is_rare: bool = False) -> Iterator[None]:
        """Runs the body if `condition` holds. `is_rare` keeps it out of the way, and out of the registers."""
        if condition.constant == 1:
            yield
            return
        with self.inside(Block()) as frame:
            yield
        op = self._close_branches(condition, frame, Frame(Block()))
        if is_rare:
            op.attributes["sparsa.rare"] = self._builder.unit

    def branch(self, condition: Value, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        if condition.constant is not None:
            (then if condition.constant else otherwise)()
            return
        with self.inside(Block()) as first:
            then()
        with self.inside(Block()) as second:
            otherwise()
        self._close_branches(condition, first, second)

    def choose(
        self, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
    ) -> list[Value]:
        """The values that the one arm or the other gives."""
        b, regions = self._builder, [self.region((), arm, "scf.yield") for arm in (then, otherwise)]
        return b.results(b.op("scf.if", [condition], terminator(regions[0].block).operand_types, regions=regions))

    def _close_branches(self, condition: Value, then: Frame, otherwise: Frame) -> Operation:
        changed = list(then.assigned | otherwise.assigned)
        has_else = bool(changed) or otherwise.block.first_op is not None
        regions = [self._yield(then, changed), self._yield(otherwise, changed) if has_else else Region()]
        return self._close("scf.if", [condition], regions, changed)

    @contextmanager
    def parallel(self, count: Value, attributes: Mapping[str, Attribute] = {}) -> Iterator[Value]:
        """Runs the body once for each number below `count`, on as many threads."""
        b = self._builder
        if count.constant == 1:
            yield b.constant(0)
            return
        with self.inside(Block(arg_types=[INDEX])) as frame:
            yield Value(b, frame.block.args[0])
            b.op("scf.reduce", ())
        assert not frame.assigned, "tasks cannot set variables from outside"
        bounds = (b.constant(0), count, b.constant(1))
        b.op("scf.parallel", bounds, (), segments(1, 1, 1, 0), [Region(frame.block)], attributes)
