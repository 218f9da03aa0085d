"""The walk over one function, and who owns each tensor and memref along it.

Buffers count their references. Every value holds one reference to each of its buffers, from its
definition to its last use. An op that wants to keep or change a value takes that reference if its
use is the last, and else makes another; a buffer with one reference can be written in place.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from sparsa.backend.target import Target
from sparsa.compiler import debug
from sparsa.compiler.lowering import growing, lifetimes, opaque
from sparsa.compiler.lowering.boundary import PLAIN, Convention, is_unranked
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.lowering.values import (
    Exclusive,
    Growing,
    Handle,
    Lowered,
    Uniform,
    duplicate,
    exclusive,
    references,
    unshared,
)
from sparsa.compiler.passes.stage_conversions import CONVERSION
from sparsa.configuration import Options
from sparsa.emit.storage import Storage, checked_product
from sparsa.errors import CompileError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, located, text_of
from sparsa.ir.builder import Builder, function, static_list
from sparsa.ir.value import Value, ValueLike
from sparsa.kernel.plan import Plan
from sparsa.kernel.scalar_ops import is_arithmetic

type Handler = Callable[[FunctionLowering, Operation], Sequence[Lowered]]
"""Emits an op and gives its results, which come with their references."""

HANDLERS: dict[str, Handler] = {}
"""Filled by importing `compiler.lowering.module`, and for MLIR text `mlir.lowering.handlers`."""
BODY_HANDLERS: dict[str, Callable[[FunctionLowering, Operation], Callable[[], None]]] = {}
"""For bodies of several blocks, which only MLIR text has: emits the first, and gives what adds the others."""

type KernelPlans = dict[Operation, Plan]
"""The plan that each kernel was emitted with, in the order of emission."""

PROGRAM_MEMREFS = "sparsa.program_memrefs"
"""Lists the arguments of a lowered function that were memrefs before, and so are the program's to free."""

FUSED_WORK = {
    "sparsa.ranked_generic": ", keeping only the top k of each fiber",
    "sparsa.rounded_generic": ", rounding each value as it is stored",
}
"""What a fused kernel does besides its own work, for descriptions of its plan."""


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Registers how ops of these names are lowered."""

    def register(handler: Handler) -> Handler:
        assert HANDLERS.keys().isdisjoint(names), "an op has one handler"
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def handler_of(op: Operation) -> Handler | None:
    """What lowers the op, unless it is emitted as it is."""
    if is_arithmetic(op) and not any(isinstance(type, TensorType | MemRefType) for type in op.result_types):
        return None
    return HANDLERS.get(op.name)


def unsupported(op: Operation, what: str = "") -> CompileError:
    """The error for an op that cannot be lowered, or cannot in the way that `what` says."""
    return error_at(op, f"'{op.name}' is not supported{what and ' ' + what}")


@dataclass
class ModuleLowering:
    """What the functions of one module share while they are lowered into `module`."""

    module: ModuleOp
    options: Options
    target: Target
    symbols: Mapping[str, Operation]
    """The functions and globals of the source."""
    outliner: Outliner
    convention: Convention = PLAIN
    definitions: dict[object, str] = field(default_factory=dict)
    """The names of the globals that hold constants, and of the functions that convert."""
    passings: dict[Operation, lifetimes.Passing] = field(default_factory=dict)
    plans: KernelPlans = field(default_factory=dict)
    steps: dict[Hashable, tuple[Operation, Sequence[Lowered]]] = field(default_factory=dict)
    """For each form of step that has a function, the first op of that form and its results within the function."""

    def record(self, kernel: Operation, plan: Plan) -> None:
        """Notes the plan that a kernel is emitted with, for `explain` and `SPARSA_DEBUG`."""
        title = f"plan of kernel {len(self.plans)}{', a conversion' * (CONVERSION in kernel.attributes)}"
        title += FUSED_WORK.get(kernel.name, "")
        debug.show(debug.Detail.PLANS, located(kernel, title), lambda: str(plan))
        self.plans[kernel] = plan

    def passing_of(self, function: Operation) -> lifetimes.Passing:
        """How a function passes tensors, decided before lowering changes it. Outside callers see no open ones."""
        if function not in self.passings:
            may_be_open = self.convention is PLAIN or text_of(function, "sym_name") in self._called
            self.passings[function] = lifetimes.passing_of(function, may_be_open)
        return self.passings[function]

    @cached_property
    def _called(self) -> set[str]:
        return {text_of(op, "callee") for x in self.symbols.values() for op in x.walk() if op.name == "func.call"}


class FunctionLowering:
    """Lowers one function. `values` says what each value of the source has become."""

    b: Builder
    branch: Callable[[Operation], None]
    """Emits a `cf` op, in a function of several blocks."""

    def __init__(self, shared: ModuleLowering, overrides: Mapping[Operation, Handler] = {}) -> None:
        self.overrides = overrides
        """Handlers for single ops."""
        self.shared, self.options, self.outliner = shared, shared.options, shared.outliner
        self.convention = shared.convention
        self.values: dict[SSAValue, Lowered] = {}
        self.owned: dict[SSAValue, None] = {}
        self.open_arguments: list[SSAValue] = []
        self.dying: list[SSAValue] = []
        """The values whose last use is the current op."""
        self._temporaries: list[Lowered] = []

    def lower_function(self, op: Operation) -> None:
        """Emits the function. It gives its results away, and borrows its arguments unless it consumes them."""
        region, signature = op.regions[0], attribute(op, "function_type")
        consumed, opens, _ = self.shared.passing_of(op)
        inputs = [flat for slot in zip(signature.inputs, opens) for flat in self.boundary(op).flat_types(*slot)]
        name, visibility = text_of(op, "sym_name"), text_of(op, "sym_visibility") or "public"
        with function(self.shared.module, name, inputs, *op.attributes, visibility=visibility) as (self.b, parts):
            remaining, entry = iter(parts), region.blocks[0]
            self.open_arguments = list(itertools.compress(entry.args, opens))
            for argument, is_open, is_consumed in zip(entry.args, opens, consumed):
                lowered = self.boundary(op).unflatten(remaining, argument.type, is_open)
                self.define(argument, lowered, is_consumed)
            given = [references(self.values[x])[-1] for x in entry.args if x.type.name.endswith("memref")]
            if len(region.blocks) == 1:
                self.leave(self.lower_block(entry), op)
                finish = None
            else:
                finish = BODY_HANDLERS[op.name](self, op)
        if finish is not None:
            finish()
        if numbers := [number for number, part in enumerate(parts) if any(part is x for x in given)]:
            assert self.shared.module.body.block.last_op is not None
            self.shared.module.body.block.last_op.attributes[PROGRAM_MEMREFS] = static_list(*numbers)

    def leave(self, results: Sequence[Lowered], function: Operation) -> None:
        """Returns from the function."""
        parts, convention = [], self.boundary(function)
        outputs, opens = attribute(function, "function_type").outputs, self.shared.passing_of(function).open_results
        for result, type, is_open in zip(results, outputs, opens):
            if isinstance(result, Handle) and convention is PLAIN:
                result = self._finished(result, type)
            parts += convention.flatten(self.opened(result, type) if is_open else self.closed(result), type, is_open)
        self.b.op("func.return", parts)

    def boundary(self, function: Operation) -> Convention:
        """Python passes the buffers themselves, whatever the convention between functions is."""
        return PLAIN if "sparsa.entry" in function.attributes else self.convention

    def define(self, name: SSAValue, lowered: Lowered, is_owned: bool = True) -> None:
        """Records what a value has become. With `is_owned`, its references are released after its last use."""
        if is_owned and types.encoding_of(name.type) is not None:
            if lifetimes.is_exposed(name):
                storage = self._finished(lowered, name.type)
                lowered = storage.with_values(unshared(storage.values))
            if isinstance(self.convention, opaque.Opaque) and isinstance(lowered, Storage):
                lowered = lowered if isinstance(lowered, Exclusive) else opaque.wrap(lowered, lowered.encoding)
        self.values[name] = lowered
        if is_owned and (isinstance(lowered, Handle) or references(lowered)):
            self.owned[name] = None

    def lower_block(self, block: Block, inherited: Sequence[SSAValue] = ()) -> list[Lowered]:
        """Gives the operands of the terminator, with their references.

        The block owns its arguments, and the `inherited` values from outside.
        """
        self.owned.update(dict.fromkeys(inherited))
        outer, handed_on = self.dying, []
        last_uses = {value: op for op in block.ops for value in lifetimes.used_by(op)}
        dying: dict[Operation | None, list[SSAValue]] = {}
        for value in (*inherited, *block.args):
            dying.setdefault(last_uses.get(value), []).append(value)
        self.drop(dying.get(None, ()))
        for op in block.ops:
            for result in op.results:
                dying.setdefault(last_uses.get(result, op), []).append(result)
            self.dying, self.b.location = dying.get(op, []), op.location
            with self.temporaries():
                if op is block.last_op and not op.successors:
                    handed_on = [self.take_any(operand, op) for operand in op.operands]
                else:
                    for result, lowered in zip(op.results, self._emit(op), strict=True):
                        self.define(result, lowered, lifetimes.root(result) is result)
            self.drop(self.dying)
        self.dying = outer
        return handed_on

    def inheritance(self) -> list[SSAValue]:
        """The owned values whose last use is the current op, which the blocks inside it take over."""
        return [value for value in self.dying if value in self.owned]

    def yielded(self, block: Block, arguments: Sequence[Value]) -> Value:
        """Emits a body that makes one scalar of these."""
        self.values.update(zip(block.args, arguments))
        (value,) = self.lower_block(block)
        assert isinstance(value, Value)
        return value

    def drop(self, values: Sequence[SSAValue]) -> None:
        """Releases those of `values` that still hold their references."""
        for value in values:
            if value in self.owned:
                del self.owned[value]
                self.release(self.values[value])

    @contextmanager
    def temporaries(self) -> Iterator[None]:
        """Releases at its end what `borrow` and `temporary` make inside it."""
        outer, self._temporaries = self._temporaries, []
        yield
        for lowered in self._temporaries:
            self.release(lowered)
        self._temporaries = outer

    def temporary[T: Lowered](self, lowered: T) -> T:
        """Takes a value, and lends it until the current op ends."""
        self._temporaries.append(lowered)
        return lowered

    def _emit(self, op: Operation) -> Sequence[Lowered]:
        if (handler := self.overrides.get(op) or handler_of(op)) is not None:
            return handler(self, op)
        if op.name == "arith.constant" and isinstance(literal := attribute(op, "value"), IntegerAttr):
            return [self.b.constant(literal.value.data, op.results[0].type)]
        return self.copy_op(op)

    def copy_op(self, op: Operation) -> list[Value]:
        """Emits an op on scalars, vectors and ranked memrefs as it is."""
        has_tensors = any(isinstance(x, TensorType) or is_unranked(x) for x in (*op.operand_types, *op.result_types))
        if op.regions or has_tensors:
            raise unsupported(op)
        operands = self.scalars(op.operands)
        return self.b.results(self.b.op(op.name, operands, op.result_types, op.properties, (), op.attributes))

    def scalar(self, value: SSAValue) -> Value:
        """A scalar, vector or ranked memref."""
        lowered = self.values[value]
        assert isinstance(lowered, Value)
        return lowered

    def scalars(self, values: Sequence[SSAValue]) -> list[Value]:
        """`scalar` of each."""
        return [self.scalar(value) for value in values]

    def replay(self, op: Operation, inner: Mapping[SSAValue, Value]) -> Sequence[Value]:
        """Emits an op from the body of a kernel."""
        self.values.update(inner)
        outer, self.dying = self.dying, []
        with self.temporaries():
            results = self._emit(op)
        self.dying = outer
        scalars = [result for result in results if isinstance(result, Value) and not references(result)]
        if len(scalars) < len(results):
            raise unsupported(op, "in the body of a kernel, where values must be scalars")
        return scalars

    def sizes(self, tensor: SSAValue) -> tuple[Value, ...]:
        """The extents of a ranked tensor. A scalar has none."""
        lowered = self.values[tensor]
        if isinstance(lowered, Handle):
            return opaque.sizes(lowered, tensor.type)
        return lowered.sizes if isinstance(lowered, Storage | Uniform | Growing) else ()

    def borrow(self, tensor: SSAValue) -> Storage:
        """The tensor's buffers, to read until the current op ends. A scalar counts as rank 0."""
        lowered = self.values[tensor]
        if isinstance(lowered, Handle):
            return opaque.contents(lowered, tensor.type)
        if isinstance(lowered, Storage):
            return lowered
        return self.temporary(self._finished(duplicate(lowered), tensor.type))

    def take_any(self, value: SSAValue, op: Operation, among: Sequence[SSAValue] | None = None) -> Lowered:
        """The value with references of its own, which `op` keeps or hands on. `among` narrows what `op` uses."""
        lowered = self.values[value]
        if isinstance(lowered, Uniform):
            return self.materialize(lowered, types.encoding_of(value.type))
        uses = lifetimes.used_by(op) if among is None else map(lifetimes.root, among)
        if value in self.owned and value in self.dying and sum(x is value for x in uses) == 1:
            del self.owned[value]
            return lowered
        return duplicate(self.borrow(value) if isinstance(lowered, Handle) else lowered)

    def take(self, tensor: SSAValue, op: Operation) -> Storage:
        """As `take_any`, for the buffers of a finished tensor."""
        return self._finished(self.take_any(tensor, op), tensor.type)

    def take_writable(self, tensor: SSAValue, op: Operation) -> Exclusive:
        """As `take`, for a dense tensor, with values that nothing else sees."""
        return exclusive(self.take(tensor, op))

    def opened(self, lowered: Lowered, type: Attribute) -> Exclusive | Growing:
        """Takes a tensor, and gives it ready for insertions."""
        if isinstance(lowered, Growing):
            return lowered
        storage = self._finished(lowered, type)
        return exclusive(storage) if storage.encoding.is_dense else growing.resume(self.outliner, storage)

    def closed(self, lowered: Lowered) -> Lowered:
        """Takes a value, and gives it with any insertions finished."""
        return growing.finish(self.outliner, lowered) if isinstance(lowered, Growing) else lowered

    def release(self, lowered: Lowered) -> None:
        """Gives up the value's references."""
        if isinstance(lowered, Handle):
            opaque.delete(lowered)
        self.b.dealloc(*references(lowered))

    def _finished(self, lowered: Lowered, type: Attribute) -> Storage:
        if isinstance(lowered, Handle):
            handle, lowered = lowered, duplicate(opaque.contents(lowered, type))
            opaque.delete(handle)
        if isinstance(lowered, Value | Uniform):
            uniform = Uniform((), lowered) if isinstance(lowered, Value) else lowered
            lowered = self.materialize(uniform, types.encoding_of(type))
        lowered = self.closed(lowered)
        assert isinstance(lowered, Storage)
        return lowered

    def materialize(self, uniform: Uniform, encoding: Encoding | None) -> Exclusive | Growing:
        """Gives the tensor buffers. With a sparse level, its one value must be zero."""
        if encoding is not None and not encoding.is_dense:
            return growing.start(self.outliner, encoding, uniform.sizes, uniform.value.type)
        return self.new_dense(uniform.sizes, uniform.value.type, uniform.value, encoding)

    def new_dense(
        self,
        sizes: Sequence[Value],
        element: Attribute,
        fill: ValueLike | None = None,
        encoding: Encoding | None = None,
    ) -> Exclusive:
        """A tensor whose levels are all dense, uninitialized unless `fill` is given."""
        b, encoding = self.b, encoding or row_major(len(sizes))
        size = checked_product(b, [b.operand(level.size(sizes)) for level in encoding.levels])
        return Exclusive(encoding, tuple(sizes), (b.alloc(element, size, fill),))
