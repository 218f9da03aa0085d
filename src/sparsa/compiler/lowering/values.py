"""What a value of the source program becomes: scalars, and references to buffers."""

from dataclasses import dataclass, replace

from xdsl.dialects.builtin import MemRefType

from sparsa.emit.storage import Storage
from sparsa.formats.encoding import Encoding
from sparsa.ir.attributes import defining_op
from sparsa.ir.value import Value

ALIASES = "sparsa.aliases"
"""Marks the share of a program's memref, which unlike that of a tensor sees what is later stored in its source."""


@dataclass(frozen=True)
class Uniform:
    """A tensor with one value everywhere, which gets buffers only if something needs them."""

    sizes: tuple[Value, ...]
    value: Value


@dataclass(frozen=True)
class Exclusive(Storage):
    """A dense tensor whose buffer nothing else refers to, so a write needs no check."""


@dataclass(frozen=True)
class SliceCopy(Storage):
    """A copy of part of a tensor. `bounds` has its offsets in that tensor, and then its strides."""

    bounds: tuple[Value, ...]


@dataclass(frozen=True)
class Growing:
    """A sparse tensor between `insert` and `load`. Nothing else refers to its buffers."""

    encoding: Encoding
    sizes: tuple[Value, ...]
    last: tuple[Value, ...]
    """The level coordinates of the latest entry."""
    state: tuple[Value, ...]
    """An `Appender`'s."""


@dataclass(frozen=True)
class Record:
    """A storage specifier, an unranked tensor or memref, or a vector that is kept in memory."""

    fields: tuple[Value, ...]


@dataclass(frozen=True)
class Handle:
    """A sparse tensor behind an opaque pointer, as with `enable-runtime-library`."""

    pointer: Value


type Lowered = Value | Storage | Uniform | Growing | Record | Handle


def references(lowered: Lowered) -> list[Value]:
    """The buffers that the value refers to directly."""
    if isinstance(lowered, Storage):
        return list(lowered.buffers)
    if isinstance(lowered, Uniform | Handle):
        return []
    if isinstance(lowered, Value):
        parts = (lowered,)
    else:
        parts = lowered.state if isinstance(lowered, Growing) else lowered.fields
    return [part for part in parts if isinstance(part.type, MemRefType)]


def unshared(buffer: Value) -> Value:
    """Takes a reference, and gives the only one. Reallocating copies the buffer only if there is another."""
    return buffer.b.realloc(buffer, buffer.length)


def duplicate(lowered: Lowered) -> Lowered:
    """The same value with references of its own."""

    def again(part: Value) -> Value:
        if not isinstance(part.type, MemRefType):
            return part
        return unshared(part.b.share(part)) if isinstance(lowered, Exclusive | Growing) else part.b.share(part)

    if isinstance(lowered, Storage):
        return replace(lowered, buffers=tuple(map(again, lowered.buffers)))
    if isinstance(lowered, Growing):
        return replace(lowered, state=tuple(map(again, lowered.state)))
    if isinstance(lowered, Record):
        return Record(tuple(map(again, lowered.fields)))
    if isinstance(lowered, Value) and references(lowered):
        lowered = again(lowered)
        defining_op(lowered.ssa).attributes[ALIASES] = lowered.b.unit
    return lowered


def exclusive(storage: Storage) -> Exclusive:
    """Takes a dense tensor, and gives it with values that nothing else sees."""
    if isinstance(storage, Exclusive):
        return storage
    return Exclusive(storage.encoding, storage.sizes, (unshared(storage.values),))
