"""The walk over one function, and who owns each tensor along it.

Buffers count their references. Every tensor value holds one reference to each of its buffers, from
its definition to its last use. An op that wants to keep or change a tensor takes that reference if
its use is the last, and else makes another; a buffer with one reference can be written in place.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, TensorType
from xdsl.ir import Block, Operation, SSAValue

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.dialects import types
from sparsa.dialects.attributes import attribute, located, text_of
from sparsa.dialects.builder import Builder, function
from sparsa.dialects.value import Value
from sparsa.errors import CompileError
from sparsa.formats.encoding import row_major
from sparsa.loops.appender import Appender
from sparsa.loops.assembly import Assembly
from sparsa.loops.storage import Storage, checked_product
from sparsa.passes.storage.boundary import flat_types, flatten, unflatten


@dataclass(frozen=True)
class Uniform:
    """A tensor with one value everywhere, which gets buffers only if something needs them."""

    sizes: tuple[Value, ...]
    value: Value


Lowered = Value | Storage | Uniform
Handler = Callable[["FunctionLowering", Operation], Sequence[Lowered]]
"""Emits an op and gives its results. A tensor among them comes with its references."""

HANDLERS: dict[str, Handler] = {}


def handles(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


class FunctionLowering:
    b: Builder

    def __init__(self, module: ModuleOp, options: Options, target: Target) -> None:
        self.module, self.options, self.target = module, options, target
        self.values: dict[SSAValue, Lowered] = {}
        self._owned: dict[SSAValue, None] = {}
        self._dying: list[SSAValue] = []
        """The tensors whose last use is the current op."""
        self._temporaries: list[Storage] = []

    def lower_function(self, op: Operation) -> None:
        """The function borrows its arguments from Python, and gives its results away."""
        block, signature = op.regions[0].block, attribute(op, "function_type")
        inputs = [flat for type in signature.inputs for flat in flat_types(type)]
        with function(self.module, text_of(op, "sym_name"), inputs, *op.attributes) as (self.b, arguments):
            remaining = iter(arguments)
            self.values.update({argument: unflatten(remaining, argument.type) for argument in block.args})
            results = zip(self.lower_block(block), signature.outputs)
            self.b.op("func.return", [value for result, type in results for value in flatten(result, type)])

    def lower_block(self, block: Block) -> list[Value | Storage]:
        """Gives the operands of the terminator, with their references."""
        last_uses = {operand: op for op in block.ops for nested in op.walk() for operand in nested.operands}
        dying: dict[Operation, list[SSAValue]] = {}
        for op in block.ops:
            for result in filter(is_tensor, op.results):
                dying.setdefault(last_uses.get(result, op), []).append(result)
        handed_on: list[Value | Storage] = []
        for op in block.ops:
            self._dying, self.b.location = dying.get(op, []), op.location
            if op is block.last_op:
                handed_on = [self.take(x, op) if is_tensor(x) else self.scalar(x) for x in op.operands]
            results = () if op is block.last_op else self._emit(op)
            self.values.update(zip(op.results, results))
            self._owned.update({name: None for name, x in zip(op.results, results) if isinstance(x, Storage)})
            for value in dying.get(op, ()):
                if value in self._owned:
                    del self._owned[value]
                    self.release(self.borrow(value))
            while self._temporaries:
                self.release(self._temporaries.pop())
        return handed_on

    def _emit(self, op: Operation) -> Sequence[Lowered]:
        if op.name in HANDLERS:
            return HANDLERS[op.name](self, op)
        if op.regions or any(map(is_tensor, (*op.operands, *op.results))):
            raise CompileError(located(op, f"'{op.name}' is not supported"))
        if op.name == "arith.constant" and isinstance(literal := attribute(op, "value"), IntegerAttr):
            return [self.b.constant(literal.value.data, op.results[0].type)]
        operands = [self.scalar(operand) for operand in op.operands]
        return self.b.results(self.b.op(op.name, operands, op.result_types, op.properties, (), op.attributes))

    def scalar(self, value: SSAValue) -> Value:
        lowered = self.values[value]
        assert isinstance(lowered, Value)
        return lowered

    def replay(self, op: Operation, inner: Mapping[SSAValue, Value]) -> Sequence[Value]:
        self.values.update(inner)
        return [result for result in self._emit(op) if isinstance(result, Value)]

    def sizes(self, tensor: SSAValue) -> tuple[Value, ...]:
        lowered = self.values[tensor]
        return () if isinstance(lowered, Value) else lowered.sizes

    def borrow(self, tensor: SSAValue) -> Storage:
        """The tensor's buffers, to read until the current op ends. A scalar counts as rank 0."""
        lowered = self.values[tensor]
        if isinstance(lowered, Storage):
            return lowered
        self._temporaries.append(self._materialize(tensor))
        return self._temporaries[-1]

    def take(self, tensor: SSAValue, op: Operation) -> Storage:
        """The tensor's buffers with references of their own, which `op` keeps or hands on."""
        lowered = self.values[tensor]
        if not isinstance(lowered, Storage):
            return self._materialize(tensor)
        is_only_use = sum(operand is tensor for nested in op.walk() for operand in nested.operands) == 1
        if is_only_use and tensor in self._dying and tensor in self._owned:
            del self._owned[tensor]
            return lowered
        return Storage(lowered.encoding, lowered.sizes, tuple(map(self.b.share, lowered.buffers)))

    def take_writable(self, tensor: SSAValue, op: Operation) -> Storage:
        """As `take`, with values that nothing else sees. Reallocating copies them only if they are shared."""
        storage = self.take(tensor, op)
        return storage.with_values(self.b.realloc(storage.values, storage.values.length))

    def release(self, storage: Storage) -> None:
        self.b.dealloc(*storage.buffers)

    def _materialize(self, tensor: SSAValue) -> Storage:
        b, lowered = self.b, self.values[tensor]
        uniform = Uniform((), lowered) if isinstance(lowered, Value) else lowered
        assert isinstance(uniform, Uniform)
        encoding = types.encoding_of(tensor.type) or row_major(len(uniform.sizes))
        if encoding.is_dense:
            size = checked_product(b, [b.operand(level.size(uniform.sizes)) for level in encoding.levels])
            return Storage(encoding, uniform.sizes, (b.alloc(uniform.value.type, size, uniform.value),))
        assembly = Assembly(b, encoding, uniform.sizes, uniform.value.type)
        roots = assembly.allocate(0, assembly.roots + 1)
        b.fill(roots, 0)
        return Appender.starting(assembly, roots, 0).finish()
