"""Foresees on tensors which writes the lowering makes in place, by the rules of `lifetimes` that it follows itself."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from sparsa.compiler.lowering import lifetimes
from sparsa.ir import types
from sparsa.ir.attributes import attribute, producer, text_of
from sparsa.ir.effects import LOOPS, buffer_use
from sparsa.ir.structured import STRUCTURED, indexing_maps

_BUFFERS = ("sparse_tensor.values", "bufferization.to_buffer")
_RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape")
_WITHOUT_BUFFERS = ("tensor.empty", "bufferization.alloc_tensor", "linalg.fill", "tensor.splat")
"""Their results get buffers from the first op that needs them."""


class Operand(NamedTuple):
    """One operand of an op."""

    op: Operation
    number: int

    @property
    def value(self) -> SSAValue:
        return self.op.operands[self.number]


def is_tensor(value: SSAValue) -> bool:
    """Whether it is one, of any rank."""
    return value.type.name.endswith("tensor")


def is_overwritten(operand: Operand) -> bool:
    """Whether it is the output of a kernel that needs none of its contents."""
    op, number = operand
    if op.name not in STRUCTURED or not buffer_use(op, number).writes or op.regions[0].block.args[number].uses:
        return False
    covers = indexing_maps(op)[number].is_projected_permutation()
    return covers or any(map(types.has_sparse_level, op.operand_types))


class InPlaceAnalysis:
    """A write is in place if it is the last use of every value that shares the buffers, and those are writable."""

    def __init__(self, module: ModuleOp, owns_arguments: bool = True) -> None:
        self._owns_arguments = owns_arguments
        self._functions = {text_of(op, "sym_name"): op for op in module.walk() if op.name == "func.func"}
        self._order = {op: number for number, op in enumerate(module.walk())}
        self._writes: dict[Operand, bool] = {}
        self._in_place: dict[Operand, bool] = {}
        self._open: dict[SSAValue, dict[SSAValue, None]] = {}
        operands = [Operand(op, n) for op in self._order for n, x in enumerate(op.operands) if is_tensor(x)]
        self.out_of_place = [x for x in reversed(operands) if self._is_written(x) and not self._is_in_place(x)]
        """The operands in whose stead the op writes new buffers."""

    def _inner_name(self, operand: Operand) -> SSAValue | None:
        """The argument that a loop's body or a callee has for the operand."""
        op, number = operand
        if op.name == "func.call":
            entry = self._functions[text_of(op, "callee")].regions[0].blocks.first
            return entry.args[number] if entry and self._owns_arguments else None
        if op.name == "scf.while":
            return op.regions[0].block.args[number]
        if op.name in ("scf.for", "affine.for", "sparse_tensor.foreach") and buffer_use(op, number).writes:
            return op.regions[0].block.args[number - len(op.operands)]
        return None

    def _is_written(self, operand: Operand) -> bool:
        """A loop or a call writes what its body writes in place."""
        if operand not in self._writes:
            inner = self._inner_name(operand)
            self._writes[operand] = inner is None and buffer_use(*operand).writes
            if operand.op.name == "bufferization.to_buffer":
                self._writes[operand] = lifetimes.is_written(operand.op.results[0])
            elif inner is not None:
                uses = [Operand(x.operation, x.index) for value in self._onward(inner) for x in value.uses]
                self._writes[operand] = any(
                    is_tensor(x.value) and self._is_written(x) and self._is_in_place(x) for x in uses
                )
        return self._writes[operand]

    def _is_in_place(self, operand: Operand) -> bool:
        if operand not in self._in_place:
            self._in_place[operand] = True  # What a loop carries may ask about the write that makes it.
            self._in_place[operand] = self._decide(operand)
        return self._in_place[operand]

    def _decide(self, operand: Operand) -> bool:
        writer, value = operand.op, operand.value
        if is_overwritten(operand) and not producer(value, *_WITHOUT_BUFFERS):
            return False
        if not lifetimes.is_last_use(value, writer):
            return False
        others = [x for x in self._sharing(value) if x is not value]
        return all(map(self._is_writable, (value, *others))) and not any(self._outlasts(x, writer) for x in others)

    def _outlasts(self, value: SSAValue, writer: Operation) -> bool:
        owner = value.owner
        if isinstance(owner, Operation) and (owner.is_ancestor(writer) or self._order[owner] > self._order[writer]):
            return False
        region = owner.parent_region()
        return region is not None and region.is_ancestor(writer) and lifetimes.is_needed_from(value, writer)

    def _is_writable(self, value: SSAValue) -> bool:
        if source := producer(value, "arith.constant", "bufferization.to_tensor"):
            return attribute(source, "writable") is not None
        function = value.block.parent_op() if isinstance(value, BlockArgument) else None
        is_argument = function is not None and function.name == "func.func"
        return not is_argument or (self._owns_arguments and not lifetimes.is_read_only(value))

    def _aliases(self, operand: Operand) -> tuple[SSAValue, ...]:
        """The values that show the operand's buffers unchanged."""
        op, number = operand
        parent, is_sparse = op.parent_op(), any(map(types.encoding_of, (*op.operand_types, *op.result_types)))
        if op.name == "bufferization.materialize_in_destination":
            return () if number else tuple(op.results)
        if self._is_written(operand) or op.name == "tensor.extract_slice" or (op.name in _RESHAPES and is_sparse):
            return ()
        if op.name in (*_BUFFERS, "arith.select"):
            return tuple(op.results)
        if op.name == "scf.yield" and parent is not None and parent.name in LOOPS:
            from_end = number - len(op.operands)
            results = () if parent.name == "scf.while" else (parent.results[from_end],)
            return parent.regions[0].block.args[from_end], *results
        if op.name == "scf.condition" and parent is not None:
            return parent.regions[1].block.args[number - 1], parent.results[number - 1]
        if op.name == "func.call" and (inner := self._inner_name(operand)) is not None:
            uses = (use for value in self._onward(inner) for use in value.uses)
            return tuple(op.results[use.index] for use in uses if use.operation.name == "func.return")
        return buffer_use(op, number).aliases

    def _onward(self, value: SSAValue) -> dict[SSAValue, None]:
        """The value and those that show its buffers later. A recursive call sees what has been found so far."""
        if value in self._open:
            return dict(self._open[value])
        found = self._open[value] = dict.fromkeys([value])
        waiting = [value]
        while waiting:
            uses = [Operand(x.operation, x.index) for x in waiting.pop().uses]
            new = [x for use in uses if is_tensor(use.value) for x in self._aliases(use) if x not in found]
            found.update(dict.fromkeys(new))
            waiting += new
        return self._open.pop(value)

    def _sharing(self, value: SSAValue) -> dict[SSAValue, None]:
        """The values that may have the same buffers: those that it comes from unchanged, and all theirs onward."""
        sources, waiting = {value: None}, [value]
        while waiting:
            current = waiting.pop()
            new = [x.value for x in _feeding(current) if current in self._aliases(x) and x.value not in sources]
            sources.update(dict.fromkeys(new))
            waiting += new
        return {x: None for source in sources for x in self._onward(source)}


def _feeding(value: SSAValue) -> Iterator[Operand]:
    """The tensor operands of the op that has this result or argument, and of the terminators inside it."""
    owner = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
    if isinstance(owner, Operation):
        for op in (owner, *(x.last_op for region in owner.regions for x in region.blocks if x.last_op)):
            yield from (Operand(op, n) for n, x in enumerate(op.operands) if is_tensor(x))
