"""What an op consists of, declared in one line.

    "tensor:tensor!reads indices*=index #level?:index -> result=element(tensor) {body} ^dest"

Operands come before the arrow and results after it. `*` is any number of values and `?` at most one. `:name` is
a constraint on the type, `=rule` derives it (see `type_rules`), and `!role` says what the op does with an operand's
buffers. `#` marks a property with its kind (see `property_kinds`), braces a region, and `^` a successor.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar

from xdsl.ir import Attribute, Operation, OpTraits
from xdsl.traits import IsTerminator

from sparsa.ir.enums import NO_FAST_MATH, NO_OVERFLOW, keyword

SEGMENTS = "operandSegmentSizes"

_ENTRY = re.compile(r"([#{^]?)(\w+)([*?]?)\}?(?::([\w.]+))?(?:=([^!]+))?(?:!(\w+))?")
_DEFAULTS = {"fastmath": NO_FAST_MATH, "overflow": NO_OVERFLOW}


class Effect(Enum):
    """What an op does besides computing its results."""

    NONE = auto()
    READS = auto()
    ALLOCATES = auto()
    OF_REGIONS = auto()
    """Whatever the ops inside it do."""
    TERMINATES = auto()
    ANY = auto()


class Role(Enum):
    """What an op does with an operand's buffers: whether it reads them, writes them, and shows them in its results."""

    MEASURES = "asks only for their sizes", False, False, False
    FREES = "gives them up", False, False, False
    READS = "is done with them when it ends", True, False, False
    PASSES = "may hand them on, which is the default", True, False, False
    VIEWS = "shows them in another shape or type", False, False, True
    BORROWS = "builds its result around them", True, False, True
    INSERTS = "changes some entries", True, True, True
    REORDERS = "moves all entries", True, True, True
    OVERWRITES = "replaces their contents", False, True, True

    def __init__(self, _meaning: str, reads: bool, writes: bool, aliases: bool) -> None:
        self.reads, self.writes, self.aliases = reads, writes, aliases


@dataclass(frozen=True)
class Declaration:
    """A group of operands or results, a property, a region or a successor."""

    name: str
    count: str
    kind: str | None
    rule: str | None
    role: Role


@dataclass(frozen=True)
class Definition:
    """One op. `format` is its custom syntax, in the notation of `syntax.formats`."""

    name: str
    signature: str
    format: str | None = None
    effect: Effect = Effect.NONE

    def _entries(self, mark: str, text: str) -> dict[str, Declaration]:
        matches = filter(None, map(_ENTRY.fullmatch, text.split()))
        return {
            name: Declaration(name, count, kind, rule, Role[(role or "passes").upper()])
            for prefix, name, count, kind, rule, role in (match.groups() for match in matches)
            if prefix == mark
        }

    @cached_property
    def operands(self) -> dict[str, Declaration]:
        """The groups of operands, in order."""
        return self._entries("", self.signature.partition("->")[0])

    @cached_property
    def results(self) -> dict[str, Declaration]:
        """The groups of results, in order."""
        return self._entries("", self.signature.partition("->")[2])

    @cached_property
    def properties(self) -> dict[str, Declaration]:
        """The properties, but for the segment sizes."""
        return self._entries("#", self.signature)

    @cached_property
    def regions(self) -> dict[str, Declaration]:
        """The regions, in order."""
        return self._entries("{", self.signature)

    @cached_property
    def successors(self) -> dict[str, Declaration]:
        """The successors, in order."""
        return self._entries("^", self.signature)

    @cached_property
    def has_segments(self) -> bool:
        """Whether a property tells the groups of operands apart."""
        return sum(bool(entry.count) for entry in self.operands.values()) > 1

    @cached_property
    def defaults(self) -> dict[str, Attribute]:
        """The properties that an op has unless it is given others."""
        return {
            entry.name: keyword(entry.kind or "", entry.rule) if entry.rule else _DEFAULTS[entry.kind or ""]
            for entry in self.properties.values()
            if entry.rule or (entry.kind in _DEFAULTS and not entry.count)
        }

    @cached_property
    def op_class(self) -> type[DefinedOp]:
        """The op's xDSL class. It is made on first use, as a program needs few of the ops."""
        traits = OpTraits(lambda: (IsTerminator(),) if self.effect is Effect.TERMINATES else ())
        return type(self.name, (DefinedOp,), {"name": self.name, "definition": self, "traits": traits})


class DefinedOp(Operation):
    """An op whose operands and properties are those of MLIR's generic form."""

    definition: ClassVar[Definition]

    def __post_init__(self) -> None:
        for name, default in self.definition.defaults.items():
            self.properties.setdefault(name, default)


def define(names: str, signature: str, format: str | None = None, effect: Effect = Effect.NONE) -> list[Definition]:
    """Ops that differ in name only. Later names take the dialect of the first."""
    dialect, _, rest = names.strip().partition(".")
    return [Definition(f"{dialect}.{name}", signature, format, effect) for name in rest.split()]


def grouped[Item](
    entries: Mapping[str, Declaration], items: Sequence[Item], segments: Any = None
) -> dict[str, tuple[Item, ...]] | None:
    """`items` by group, or `None` if their number does not fit. Without `segments`, groups share the rest evenly."""
    flexible = sum(bool(entry.count) for entry in entries.values())
    share = (len(items) - len(entries) + flexible) // (flexible or 1)
    sizes = segments.get_values() if segments else [share if entry.count else 1 for entry in entries.values()]
    if len(sizes) != len(entries) or sum(sizes) != len(items):
        return None
    groups, start = {}, 0
    for entry, size in zip(entries.values(), sizes):
        if size < (0 if entry.count else 1) or (size > 1 and entry.count != "*"):
            return None
        groups[entry.name] = tuple(items[start : start + size])
        start += size
    return groups
