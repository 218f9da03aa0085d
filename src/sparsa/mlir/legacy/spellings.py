"""The table of old syntaxes, each with what builds today's ops in its place."""

from collections.abc import Callable, Sequence

from xdsl.ir import Attribute, Operation

from sparsa.ir.builder import Builder
from sparsa.ir.definition import Definition
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.value import Value

type Upgrade = Callable[..., Sequence[Value]]
"""Takes the builder, the old op and its operands. An op that updated its tensor gives the new one as well."""

_RENAMED = {
    "sparse_tensor.release": "bufferization.dealloc_tensor",
    "sparse_tensor.indices_buffer": "sparse_tensor.coordinates_buffer",
    "bufferization.to_memref": "bufferization.to_buffer",
    "builtin.func": "func.func",
    "std.return": "func.return",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "math.abs": "math.absf",
}

SPELLINGS: dict[str, list[Definition]] = {old: [DEFINITIONS[new]] for old, new in _RENAMED.items()}
"""For each name, the syntaxes to try if today's fails."""
UPGRADES: dict[str, tuple[Definition, Upgrade]] = {}


def spelling(names: str, signature: str, format: str) -> Callable[[Upgrade], Upgrade]:
    """Registers an old op, in the notations of `definition` and `formats`."""

    def register(upgrade: Upgrade) -> Upgrade:
        for name in names.split():
            definition = Definition(f"{name} ({len(UPGRADES)})", signature, format)
            SPELLINGS.setdefault(name, []).append(definition)
            UPGRADES[definition.name] = definition, upgrade
        return upgrade

    return register


def old_name(op: Operation) -> str:
    """The name under which an old op was written."""
    return op.name.split()[0]


def same(b: Builder, op: Operation, name: str, operands: Sequence[Value], **properties: Attribute) -> list[Value]:
    """An op with the results of the old one."""
    return b.results(b.op(name, operands, op.result_types, properties))
