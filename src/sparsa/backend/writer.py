"""Accumulates the text of an LLVM module and its functions."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, VectorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from sparsa.backend.llvm_types import aggregate, mangled, most_bytes, parts_of, quoted
from sparsa.backend.target import Target
from sparsa.ir.attributes import error_at, text_of
from sparsa.ir.scalar_table import SCALAR_OPS
from sparsa.runtime.abi import LIBRARY_PREFIX

type Parts = tuple[str, ...]
type Typed = tuple[str, str]
"""An LLVM type and a value of it."""

type Lowering = Callable[[FunctionWriter, Operation], Sequence[str] | str | None]
"""Writes an op and returns the parts of all its results, in order."""

LOWERINGS: dict[str, Lowering] = {}

OWN_PREFIX = "own."
"""What goes before the names that a module defines."""

RESULTS = "%results"
"""The last parameter of a function whose results go through memory."""
MOST_RETURNED_PARTS = 64
"""More results go through memory, as LLVM takes quadratic time over the fields of a returned struct."""
_SLOT_ALIGNMENT = 64


def lowers(*names: str) -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(names, lowering))
        return lowering

    return register


type Template = Callable[[FunctionWriter, Operation, str], Sequence[str] | str]
"""A lowering that also takes the argument in the op's row of `scalar_table`."""


def lowers_template(name: str) -> Callable[[Template], Template]:
    """Registers the lowering of each scalar op whose row names this template."""

    def register(template: Template) -> Template:
        for row in SCALAR_OPS.values():
            wanted, _, argument = (row.lowering or "").partition(":")
            if wanted == name:
                LOWERINGS[row.name] = lambda w, op, argument=argument: template(w, op, argument)
        return template

    return register


def flat_parts(types: Iterable[Attribute]) -> list[str]:
    return [part for type in types for part in parts_of(type)]


class StackFrame(NamedTuple):
    """The most stack that a function takes itself, and the symbols of those that it may run."""

    bytes: int
    callees: set[str]


class StackGuard(NamedTuple):
    """A function to be defined as `symbol`, which runs `body` on enough stack. Both take the context and two words."""

    symbol: str
    body: str
    linkage: str


class ModuleWriter:
    """Collects the definitions and declarations of one LLVM module."""

    def __init__(self, module: ModuleOp, target: Target) -> None:
        self.target = target
        self.symbols = {text_of(op, "sym_name"): op for op in module.body.block.ops}
        self.definitions: dict[str, str] = {}
        self.declarations: dict[str, str] = {}
        self.exports: list[str] = []
        self.frames: dict[str, StackFrame] = {}
        self.recursive: set[str] = set()
        self.stack_guards: list[StackGuard] = []
        self.serial = itertools.count()
        self._strings: dict[str, str] = {}

    def symbol(self, name: str) -> str:
        """LLVM's name for it. A program's own definitions get a prefix, so that none can shadow the C library's."""
        op = self.symbols.get(name)
        is_own = op is not None and all(region.blocks for region in op.regions)
        prefix = OWN_PREFIX if is_own and not name.startswith(LIBRARY_PREFIX) else ""
        return "@" + quoted((prefix + name).encode())

    def string(self, text: str) -> str:
        """The address of a C string."""
        if text not in self._strings:
            name = self._strings[text] = f"@text.{len(self._strings)}"
            data = text.encode(errors="replace") + b"\0"
            self.definitions[name] = f"{name} = private constant [{len(data)} x i8] c{quoted(data)}"
        return self._strings[text]

    def text(self) -> str:
        declared = [text for name, text in self.declarations.items() if name not in self.definitions]
        bits = self.target.vector_bits
        attributes = f'nounwind "min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
        return "\n".join([*self.definitions.values(), *declared, f"attributes #0 = {{ {attributes} }}\n"])


class FunctionWriter:
    """Writes one function. With an `enclosing` one, the values that it takes from there are captured."""

    def __init__(self, module: ModuleWriter, enclosing: FunctionWriter | None = None) -> None:
        self.module = module
        self.enclosing = enclosing
        self.prologue: list[str] = []
        self.lines: list[str] = []
        self.label = "entry"
        self.values: dict[SSAValue, Parts] = {}
        self._spilled: dict[SSAValue, str] = {}
        self.captures: list[Typed] = []
        self.callees: set[str] = set()
        self._slot_bytes = 0
        self._can_fail = False

    def fresh(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self.module.serial)}"

    def emit(self, instruction: str) -> str:
        name = self.fresh()
        self.lines.append(f"  {name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def stack_slot(self, llvm_type: str, alignment: int = _SLOT_ALIGNMENT) -> str:
        name = self.fresh()
        self.prologue.append(f"  {name} = alloca {llvm_type}, align {alignment}")
        self._slot_bytes += most_bytes(llvm_type) + alignment
        return name

    def parts(self, value: SSAValue) -> Parts:
        if value in self._spilled:
            return tuple(self.load_all(self._spilled[value], parts_of(value.type)))
        parts = self.values.get(value)
        if parts is None:
            assert self.enclosing is not None, "a value is used before its definition"
            outside = zip(parts_of(value.type), self.enclosing.parts(value))
            parts = self.values[value] = tuple(self._capture(type, part) for type, part in outside)
        return parts

    def spill(self, values: Iterable[SSAValue]) -> None:
        """Keeps those that are not constants on the stack from here on, and loads them again for each use."""
        for value in values:
            if any(part.startswith("%") for part in self.values[value]):
                room = self._room(parts_of(value.type))
                self.store_all(room, self.typed([value]))
                self._spilled[value] = room

    def _capture(self, type: str, part: str) -> str:
        if not part.startswith("%"):
            return part
        slot, name = self.fresh(), self.fresh()
        # A prefix of the environment's type gives the offset before all captures are known.
        prefix = ", ".join([*(earlier for earlier, _ in self.captures), type])
        self.prologue.append(f"  {slot} = getelementptr {{{prefix}}}, ptr %env, i32 0, i32 {len(self.captures)}")
        self.prologue.append(f"  {name} = load {type}, ptr {slot}, align 1")
        self.captures.append((type, part))
        return name

    def one(self, value: SSAValue) -> str:
        return self.parts(value)[0]

    def typed(self, values: Iterable[SSAValue]) -> list[Typed]:
        return [pair for value in values for pair in zip(parts_of(value.type), self.parts(value))]

    def bind(self, values: Iterable[SSAValue], parts: Sequence[str]) -> None:
        start = 0
        for value in values:
            end = start + len(parts_of(value.type))
            self.values[value] = tuple(parts[start:end])
            start = end

    def write(self, op: Operation) -> None:
        lowering = LOWERINGS.get(op.name)
        if lowering is None:
            raise error_at(op, f"'{op.name}' is not supported")
        parts = lowering(self, op)
        if parts is not None:
            self.bind(op.results, (parts,) if isinstance(parts, str) else parts)

    def write_body(self, block: Block) -> Operation:
        """Writes all but the terminator, and returns that."""
        *ops, terminator = block.ops
        for op in ops:
            self.write(op)
        return terminator

    def pack(self, values: Sequence[Typed]) -> Typed:
        type = aggregate([part for part, _ in values])
        if len(values) == 1:
            return values[0]
        packed = "poison" if values else ""
        for number, (part, value) in enumerate(values):
            packed = self.emit(f"insertvalue {type} {packed}, {part} {value}, {number}")
        return type, packed

    def unpack(self, parts: Sequence[str], packed: str) -> list[str]:
        if len(parts) == 1:
            return [packed]
        return [self.emit(f"extractvalue {aggregate(parts)} {packed}, {n}") for n in range(len(parts))]

    def call(self, callee: str, results: Sequence[str], arguments: Sequence[Typed], flags: str = "") -> list[str]:
        """Calls a global, which it declares, or a pointer."""
        returned = aggregate(results)
        self.callees.add(callee)
        if callee.startswith("@") and callee not in self.module.declarations:
            listed = ", ".join(type for type, _ in arguments)
            self.module.declarations[callee] = f"declare {returned} {callee}({listed})"
        instruction = f"call {flags}{returned} {callee}({', '.join(' '.join(pair) for pair in arguments)})"
        if not results:
            self.do(instruction)
            return []
        return self.unpack(results, self.emit(instruction))

    def intrinsic(self, name: str, type: str, *operands: str, extra: Sequence[Typed] = ()) -> str:
        """An intrinsic that is overloaded on the one type of its operands and result."""
        return self.call(f"@llvm.{name}.{mangled(type)}", [type], [*((type, x) for x in operands), *extra])[0]

    def call_with_context(
        self, name: str, results: Sequence[str], arguments: Sequence[Typed], can_fail: bool = True
    ) -> list[str]:
        """Calls a generated function, and gives up if the call has failed."""
        callee, given = self.module.symbol(name), [("i64", "%context"), *arguments]
        if len(results) > MOST_RETURNED_PARTS:
            room = self._room(results)
            self.call(callee, [], [*given, ("ptr", room)])
            returned = self.load_all(room, results)
        else:
            returned = self.call(callee, results, given)
        if can_fail:
            status = self.emit(f"load atomic i64, ptr {self.status_address()} monotonic, align 8")
            self.leave_unless(self.emit(f"icmp eq i64 {status}, 0"))
        return returned

    def _room(self, parts: Sequence[str]) -> str:
        return self.stack_slot(f"[{sum(map(most_bytes, parts))} x i8]", alignment=8)

    def _places(self, room: str, parts: Sequence[str]) -> Iterator[str]:
        for offset in itertools.accumulate(map(most_bytes, parts[:-1]), initial=0):
            yield self.emit(f"getelementptr i8, ptr {room}, i64 {offset}")

    def store_all(self, room: str, values: Sequence[Typed]) -> None:
        """Writes values one after another into stack memory."""
        for (type, value), place in zip(values, self._places(room, [type for type, _ in values])):
            self.do(f"store {type} {value}, ptr {place}, align 1")

    def load_all(self, room: str, parts: Sequence[str]) -> list[str]:
        """Reads what `store_all` has written."""
        return [
            self.emit(f"load {type}, ptr {place}, align 1") for type, place in zip(parts, self._places(room, parts))
        ]

    def status_address(self) -> str:
        return self.emit("inttoptr i64 %context to ptr")

    def leave_unless(self, condition: str, failure: str | None = None) -> None:
        """Returns early. Whoever made the call frees what was allocated."""
        self._can_fail = True
        proceed, stop = self.fresh("ok"), "failed" if failure is None else self.fresh("fail")
        self.do(f'br i1 {condition}, label %{proceed}, label %{stop}, !prof !{{!"branch_weights", i32 2000, i32 1}}')
        if failure is not None:
            self.start(stop)
            message = self.module.string(failure)
            self.do(f"store atomic ptr {message}, ptr {self.status_address()} monotonic, align 8")
            self.do("br label %failed")
        self.start(proceed)

    def define(
        self, name: str, returned: str, parameters: Sequence[Typed], linkage: str = "internal", is_setup: bool = False
    ) -> None:
        attributes = "noinline optnone #0" if is_setup else "#0"
        if self._can_fail:
            self.start("failed")
            self.do("ret void" if returned == "void" else f"ret {returned} zeroinitializer")
        header = f"define {linkage} {returned} {name}({', '.join(' '.join(p) for p in parameters)}) {attributes} {{"
        self.module.definitions[name] = "\n".join([header, "entry:", *self.prologue, *self.lines, "}"])
        self.module.frames[name] = StackFrame(self._slot_bytes + self._most_spilled_bytes(), self.callees)

    def _most_spilled_bytes(self) -> int:
        """As if LLVM kept nothing in registers: a word an instruction, and each vector with a temporary."""
        vectors = [parts_of(value.type)[0] for value in self.values if isinstance(value.type, VectorType)]
        return 8 * len(self.lines) + 2 * sum(map(most_bytes, vectors))
