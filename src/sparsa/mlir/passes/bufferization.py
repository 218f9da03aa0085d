"""Finds where a write to a tensor in place would clobber a value that is still read, and copies it there."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, StringAttr
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from sparsa.compiler.passes.rewriting import building_before, rewrite, values_of
from sparsa.configuration import Options
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, producer
from sparsa.ir.builder import Builder
from sparsa.ir.control_flow import segments
from sparsa.ir.effects import LOOPS, buffer_use
from sparsa.ir.generic import allocated_like
from sparsa.ir.structured import STRUCTURED, indexing_maps, inputs_and_outputs
from sparsa.ir.value import Value
from sparsa.mlir.passes.simplify import same_type_folds

ALLOCATING = (
    *("bufferization.alloc_tensor", "tensor.empty", "sparse_tensor.new", "sparse_tensor.convert"),
    "sparse_tensor.concatenate",
)
"""The result has writable buffers of its own."""


def _is_tensor(value: SSAValue) -> bool:
    return value.type.name.endswith("tensor")


def _ancestors(op: Operation | None) -> Iterator[Operation]:
    while op is not None:
        yield op
        op = op.parent_op()


class InPlaceAnalysis:
    """Decides for each written operand whether it is written in place. Later ops are decided first."""

    def __init__(self, module: ModuleOp, options: Options) -> None:
        self._options = options
        self._order = {op: number for number, op in enumerate(module.walk())}
        self.copied: dict[tuple[Operation, int], None] = {}
        """The operands that need a copy."""
        for op in reversed(self._order):
            for number, operand in enumerate(op.operands):
                if _is_tensor(operand) and buffer_use(op, number).writes and not self._is_safe(op, number):
                    self.copied[op, number] = None

    def _sharing(self, value: SSAValue, through_writes: bool) -> dict[SSAValue, None]:
        """The values that show the same buffers: through views both ways, or onward through updates too."""

        def aliases(op: Operation, number: int) -> tuple[SSAValue, ...]:
            use = buffer_use(op, number)
            return () if (op, number) in self.copied or (use.writes and not through_writes) else use.aliases

        found, waiting = {value: None}, [value]
        while waiting:
            current = waiting.pop()
            others = [alias for use in current.uses for alias in aliases(use.operation, use.index)]
            if isinstance(owner := current.owner, Operation) and not through_writes:
                yields = [x.last_op for region in owner.regions for x in region.blocks if x.last_op]
                for op in (owner, *yields):
                    others += [x for n, x in enumerate(op.operands) if _is_tensor(x) and current in aliases(op, n)]
            waiting += [x for x in others if x not in found]
            found.update(dict.fromkeys(others))
        return found

    def _is_writable(self, value: SSAValue) -> bool:
        if source := producer(value, "arith.constant", "bufferization.to_tensor"):
            return "writable" in source.properties
        function = value.block.parent_op() if isinstance(value, BlockArgument) else None
        if function is None or function.name != "func.func" or not isinstance(value, BlockArgument):
            return True
        listed = attribute(function, "arg_attrs")
        mark = listed.data[value.index].data.get("bufferization.writable") if listed else None
        is_read_only = isinstance(mark, IntegerAttr) and not mark.value.data
        return self._options.bufferize_function_boundaries and not is_read_only

    def _is_safe(self, writer: Operation, number: int) -> bool:
        shared = self._sharing(writer.operands[number], through_writes=False)
        if not all(map(self._is_writable, shared)):
            return False
        for value in shared:
            if _repeats(writer, value) and buffer_use(writer, number).reads:
                return False
            for use in value.uses:
                op, index = use.operation, use.index
                access = buffer_use(op, index)
                # A later write in place would clobber what this one leaves behind.
                is_harmless = not access.reads and (not access.writes or (op, index) in self.copied)
                if is_harmless or (op, index) == (writer, number) or _is_in_step(writer, number, op, index):
                    continue
                if _repeats(writer, value, op) or (self._order[op] >= self._order[writer] and not _exclude(op, writer)):
                    return False
        return True

    def escapes(self, allocation: Operation) -> bool:
        """Whether it leaves its block: by a yield, or by a return if function boundaries are bufferized."""
        exits = ("scf.yield", "scf.condition", *["func.return"] * self._options.bufferize_function_boundaries)
        users = (use.operation for value in self._sharing(allocation.results[0], True) for use in value.uses)
        return any(
            user.name in exits and (user.parent is allocation.parent or user.name == "func.return") for user in users
        )


def _is_in_step(writer: Operation, number: int, reader: Operation, index: int) -> bool:
    """Whether one kernel reads each element just as it overwrites it."""
    if writer is not reader or writer.name not in STRUCTURED or writer.operands[number] is not reader.operands[index]:
        return False
    maps = indexing_maps(writer)
    is_input = index < len(inputs_and_outputs(writer)[0])
    return is_input and maps[number] == maps[index] == maps[index].identity(maps[index].num_dims)


def _repeats(writer: Operation, value: SSAValue, reader: Operation | None = None) -> bool:
    """Whether a loop holds the writer and the reader, but not the value's definition."""
    home = value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
    around = set(_ancestors(home))
    return any(
        x.name in LOOPS and x not in around and (reader is None or x.is_ancestor(reader))
        for x in _ancestors(writer.parent_op())
    )


def _exclude(first: Operation, second: Operation) -> bool:
    """Whether they lie in different branches of one `scf.if`."""
    branches = {x.parent_op(): x.parent_region() for x in _ancestors(first)}
    return any(
        (parent := x.parent_op()) and parent.name == "scf.if" and branches.get(parent) not in (None, x.parent_region())
        for x in _ancestors(second)
    )


def annotate(module: ModuleOp, options: Options) -> None:
    """Marks each op with its decisions, as `test-bufferization-analysis-only` does in MLIR."""
    copied = InPlaceAnalysis(module, options).copied
    for op in module.walk():
        if any(map(_is_tensor, op.operands)):
            marks = [str((op, n) not in copied).lower() if _is_tensor(x) else "none" for n, x in enumerate(op.operands)]
            op.attributes["__inplace_operands_attr__"] = ArrayAttr(map(StringAttr, marks))


def insert_copies(module: ModuleOp, options: Options) -> None:
    """Copies each operand that cannot be written in place, and marks whether each allocation escapes."""
    rewrite(module, {"sparse_tensor.convert": same_type_folds})
    analysis = InPlaceAnalysis(module, options)
    for op, number in analysis.copied:
        with building_before(op) as b:
            source = Value(b, op.operands[number])
            if source.type.name != "tensor":
                raise error_at(op, "an unranked tensor cannot be copied")
            copies = buffer_use(op, number).reads or types.encoding_of(source.type) is not None
            op.operands[number] = allocated_like(source, copies).ssa
    analysis.copied.clear()
    for op in [op for op in module.walk() if op.name in ALLOCATING]:
        escapes = analysis.escapes(op)
        if escapes and not options.allow_return_allocs:
            raise error_at(op, "this allocation escapes its block; set allow-return-allocs to permit that")
        op.attributes["bufferization.escape"] = ArrayAttr([IntegerAttr.from_bool(escapes)])


def empty_to_alloc(module: ModuleOp) -> None:
    """Makes each `tensor.empty` an allocation."""

    def allocation(b: Builder, op: Operation) -> list[Value]:
        groups = segments(len(op.operands), 0, 0)
        return [b.value("bufferization.alloc_tensor", values_of(b, op.operands), op.results[0].type, groups)]

    rewrite(module, {"tensor.empty": allocation})
