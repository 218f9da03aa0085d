"""Builds a sparse tensor entry by entry, through the same `Appender` that kernels write with."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xdsl.ir import Attribute

from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.lowering.values import Growing, references
from sparsa.emit.iterate.walking import each_entry
from sparsa.emit.rearrange.destination import empty_appender
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.assembly import Assembly
from sparsa.emit.storage import Storage
from sparsa.formats.encoding import Encoding
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value


def _state(appender: Appender) -> list[Value]:
    return [variable.get() for variable in appender.variables]


def insert(appender: Appender, value: Value, *coordinates: Value) -> None:
    """Appends an entry. At the last entry's level coordinates it replaces that, unless duplicates are allowed."""
    if appender.assembly.encoding.levels[-1].type.unique:
        position = appender.insert(coordinates)
        appender.values[position] = value
        return
    with appender.entries(coordinates[:-1], appender.b.constant(1)) as push:
        push(coordinates, value, appender.b.flag(False))


def start(outliner: Outliner, encoding: Encoding, sizes: Sequence[Value], element: Attribute) -> Growing:
    """A tensor without entries."""

    def body(b: Builder, *sizes: Value) -> list[Value]:
        return _state(empty_appender(Assembly(b, encoding, sizes, element), 0))

    state = outliner.call("startInsert", (encoding, element), sizes, body)
    return Growing(encoding, tuple(sizes), (sizes[0].b.constant(0),) * len(encoding.levels), tuple(state))


def _with_appender(
    outliner: Outliner,
    name: str,
    tensor: Growing,
    arguments: Sequence[Value],
    body: Callable[..., Sequence[Value]],
) -> list[Value]:
    """Outlines `body(appender, *arguments)`."""
    encoding, element = tensor.encoding, references(tensor)[-1].element_type
    end = encoding.rank + len(tensor.state)

    def outlined(b: Builder, *parts: Value) -> Sequence[Value]:
        assembly = Assembly(b, encoding, parts[: encoding.rank], element)
        return body(Appender(assembly, parts[encoding.rank : end]), *parts[end:])

    key = encoding, checked_at(tensor.sizes[0].b, encoding)
    return outliner.call(name, key, (*tensor.sizes, *tensor.state, *arguments), outlined)


def checked_at(b: Builder, encoding: Encoding) -> object:
    """The current place, if building a tensor of this encoding can fail: then a message has to name it."""
    is_narrow = 0 < encoding.pos_width < 64 or 0 < encoding.crd_width < 64
    return b.location if is_narrow or any(level.type.parameters for level in encoding.levels) else None


def extend(
    outliner: Outliner, name: str, tensor: Growing, arguments: Sequence[Value], add: Callable[..., None]
) -> Growing:
    """Takes `tensor`, and gives it with what `add(appender, *arguments)` appends."""

    def body(appender: Appender, *parameters: Value) -> list[Value]:
        add(appender, *parameters)
        return _state(appender)

    return replace(tensor, state=tuple(_with_appender(outliner, name, tensor, arguments, body)))


def finish(outliner: Outliner, tensor: Growing) -> Storage:
    """Takes `tensor`, and gives it in its final form."""
    buffers = _with_appender(outliner, "endInsert", tensor, (), lambda appender: appender.finish().buffers)
    return Storage(tensor.encoding, tensor.sizes, tuple(buffers))


def resume(outliner: Outliner, storage: Storage) -> Growing:
    """Takes a finished tensor, and gives one that can grow further."""
    encoding, element = storage.encoding, storage.values.element_type

    def body(b: Builder, *parts: Value) -> list[Value]:
        source = Storage(encoding, parts[: encoding.rank], parts[encoding.rank :])
        appender = empty_appender(Assembly(b, encoding, source.sizes, element), 0)
        last = [b.variable(0) for _ in encoding.levels]
        with each_entry(source) as entry:
            insert(appender, entry.value, *entry.levels)
            for variable, coordinate in zip(last, entry.levels):
                variable.set(coordinate)
        b.dealloc(*source.buffers)
        return [*(variable.get() for variable in last), *_state(appender)]

    parts = tuple(outliner.call("resumeInsert", encoding, (*storage.sizes, *storage.buffers), body))
    return Growing(encoding, storage.sizes, parts[: len(encoding.levels)], parts[len(encoding.levels) :])
