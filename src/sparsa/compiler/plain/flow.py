"""Where each memref of a lowered module comes from, and whether it holds a reference that is released later."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import Flag, auto

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import BlockArgument, Operation, SSAValue, Use

from sparsa.backend.memory import MANUAL
from sparsa.compiler.lowering.function import PROGRAM_MEMREFS
from sparsa.compiler.lowering.values import ALIASES
from sparsa.ir.attributes import attribute, producer, text_of
from sparsa.ir.definition import Role
from sparsa.ir.effects import ops_with

SHARE = "bufferization.clone"
_VIEWS = (*ops_with(Role.VIEWS), "memref.assume_alignment", "memref.extract_strided_metadata")
_WRITTEN_OPERANDS = {
    **dict.fromkeys(("memref.store", "memref.copy", "linalg.fill", "vector.store"), 1),
    **dict.fromkeys(("vector.maskedstore", "vector.scatter", "vector.compressstore"), 0),
}


class Memory(Flag):
    """What a memref may point into."""

    OWNED = auto()
    """An allocation of the compiler's, which this reference keeps."""
    LENT = auto()
    """A constant, or an allocation of the compiler's that another reference keeps."""
    PROGRAM = auto()
    """What the program has allocated, and frees."""
    FIXED = auto()
    """The stack, or a global of the program's."""

    def borrowed(self) -> Memory:
        """The same memory, as one sees it who does not keep it."""
        return self & ~Memory.OWNED | Memory.LENT if Memory.OWNED in self else self


def is_release(op: Operation) -> bool:
    """Whether the op gives up a reference. The program's own `dealloc` does not."""
    return op.name == "memref.dealloc" and MANUAL not in op.attributes


def viewed(memref: SSAValue) -> SSAValue:
    """The memref of which this one is a view, or else itself."""
    while view := producer(memref, *_VIEWS):
        memref = view.operands[0]
    return memref


def uses_through_views(memref: SSAValue) -> Iterator[Use]:
    """The uses of the memref and of its views, but for those that make the views."""
    for use in list(memref.uses):
        yield from uses_through_views(use.operation.results[0]) if use.operation.name in _VIEWS else (use,)


def _closure(start: Iterable[SSAValue], following: Callable[[SSAValue], Iterable[SSAValue]]) -> dict[SSAValue, None]:
    found = dict.fromkeys(start)
    waiting = list(found)
    while waiting:
        new = dict.fromkeys(x for x in following(waiting.pop()) if x not in found)
        found |= new
        waiting += new
    return found


class Flow:
    """Follows memrefs through views, regions, branches and calls. A share or a `realloc` starts a new reference."""

    def __init__(self, module: ModuleOp) -> None:
        self._functions = {text_of(op, "sym_name"): op for op in module.ops if op.name == "func.func"}
        self._calls: dict[Operation, list[Operation]] = defaultdict(list)
        memrefs: list[SSAValue] = []
        for op in module.walk():
            if op.name == "func.call":
                self._calls[self._functions[text_of(op, "callee")]].append(op)
            arguments = (x for region in op.regions for block in region.blocks for x in block.args)
            memrefs += [x for x in (*op.results, *arguments) if isinstance(x.type, MemRefType)]
        self._targets = {x: [target for use in x.uses for target in self._passed_to(use)] for x in memrefs}
        self._sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for source, targets in self._targets.items():
            for target in targets:
                self._sources[target].append(source)
        self.held = _closure((x for x in memrefs if any(map(self._ends, x.uses))), self._sources.__getitem__)
        """The memrefs that hold a reference. The others are borrowed."""
        self.memory = {x: Memory(0) if self._sources[x] else self._origin(x) for x in memrefs}
        self._spread()

    def consumers(self, memref: SSAValue) -> list[Use]:
        """The uses that release the memref's reference or hand it on. Every path has one."""
        uses = uses_through_views(memref)
        return [use for use in uses if self._ends(use) or any(x in self.held for x in self._passed_to(use))]

    def web(self, memref: SSAValue) -> dict[SSAValue, None]:
        """The memrefs that hand a reference to this one or get it from it, and so on."""
        return _closure([memref], lambda x: (y for y in (*self._sources[x], *self._targets[x]) if y in self.held))

    def joining(self, memrefs: Iterable[SSAValue]) -> list[Use]:
        """The uses that hand other references to the places where these go."""
        places = _closure(memrefs, lambda x: (y for y in self._targets[x] if y in self.held))
        others = dict.fromkeys(y for x in places for y in self._sources[x] if y not in places)
        return [use for x in others for use in x.uses if any(y in places for y in self._passed_to(use))]

    def is_written(self, share: Operation) -> bool:
        """Whether a store may tell the share from a copy. A tensor is reallocated first, so its stores do not."""

        def earlier(memref: SSAValue) -> list[SSAValue]:
            alias = producer(memref, SHARE)
            return list(alias.operands) if alias and ALIASES in alias.attributes else self._sources[memref]

        seen = _closure(share.results, earlier) if ALIASES in share.attributes else share.results
        return self.is_stored_into(seen)

    def is_stored_into(self, memrefs: Iterable[SSAValue]) -> bool:
        """Whether an op writes to one of them, or to a memref that may come from one."""
        uses = (use for memref in _closure(memrefs, self._with_shares) for use in memref.uses)
        return any(_WRITTEN_OPERANDS.get(use.operation.name) == use.index for use in uses)

    def _with_shares(self, memref: SSAValue) -> list[SSAValue]:
        return [*self._targets[memref], *(x.operation.results[0] for x in memref.uses if x.operation.name == SHARE)]

    def _ends(self, use: Use) -> bool:
        op = use.operation
        if op.name == "func.return":
            return op.parent_op() not in self._calls
        return is_release(op) or op.name == "memref.realloc"

    def _passed_to(self, use: Use) -> list[SSAValue]:
        op, number, parent = use.operation, use.index, use.operation.parent_op()
        assert parent is not None
        if op.name in _VIEWS or op.name == "arith.select":
            return [op.results[0]]
        match op.name, parent.name:
            case "func.call", _:
                entry = self._functions[text_of(op, "callee")].regions[0].blocks.first
                return [entry.args[number]] if entry else []
            case "func.return", _:
                return [call.results[number] for call in self._calls.get(parent, ())]
            case "cf.br", _:
                return [op.successors[0].args[number]]
            case "scf.for", _:
                return [op.regions[0].block.args[number - 2], op.results[number - 3]]
            case "scf.while", _:
                return [op.regions[0].block.args[number]]
            case "scf.condition", _:
                return [parent.regions[1].block.args[number - 1], parent.results[number - 1]]
            case "scf.yield", "scf.for":
                return [parent.regions[0].block.args[number + 1], parent.results[number]]
            case "scf.yield", "scf.while":
                return [parent.regions[0].block.args[number]]
            case "scf.yield", _:
                return [parent.results[number]]
            case _:
                return []

    def _origin(self, memref: SSAValue) -> Memory:
        """Of a memref that does not come from another."""
        is_held = memref in self.held
        if isinstance(memref, BlockArgument):
            function = memref.block.parent_op()
            listed = attribute(function, PROGRAM_MEMREFS) if function else None
            if listed is not None and memref.index in listed.get_values():
                return Memory.PROGRAM
            return Memory.OWNED if is_held else Memory.LENT
        if allocation := producer(memref, "memref.alloc", "memref.realloc"):
            return Memory.PROGRAM if MANUAL in allocation.attributes else Memory.OWNED
        if producer(memref, "memref.get_global"):
            # The lowering holds what the program's own ops give, and only borrows its constants.
            return Memory.FIXED if is_held else Memory.LENT
        if producer(memref, "memref.load"):
            # Tasks leave their buffers in a table. What a program loads is shared before it is held.
            return Memory.OWNED if is_held else Memory.PROGRAM
        return Memory(0) if producer(memref, SHARE) else Memory.FIXED

    def _spread(self) -> None:
        waiting = [x for x, memory in self.memory.items() if memory]
        while waiting:
            source = waiting.pop()
            for target in self._with_shares(source):
                is_handed_on = target in self.held and not producer(target, SHARE)
                memory = self.memory[source] if is_handed_on else self.memory[source].borrowed()
                if memory not in self.memory[target]:
                    self.memory[target] |= memory
                    waiting.append(target)
