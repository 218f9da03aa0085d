"""Storage specifiers: the level sizes and used lengths that go with a tensor's buffers in MLIR's own layout."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.compiler.lowering.boundary import (
    Convention,
    SpecifierField,
    bounds_of,
    field_groups,
    fields_of,
    known_sizes,
    stored,
)
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered, Record
from sparsa.emit.storage import Storage, buffer_types
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, text_of
from sparsa.ir.enums import keyword
from sparsa.ir.opaque_types import StorageSpecifierType
from sparsa.ir.value import Value


def specifier_encoding(specifier: SSAValue) -> Encoding:
    """The encoding of the tensor that a specifier describes."""
    assert isinstance(specifier.type, StorageSpecifierType)
    return specifier.type.encoding


def field_named_by(op: Operation) -> SpecifierField:
    """The field that a `get` or `set` means. Levels that share coordinates share their length."""
    encoding, kind, given = specifier_encoding(op.operands[0]), text_of(op, "specifierKind"), attribute(op, "level")
    layout, level = layout_of(encoding), None if given is None else given.value.data
    if kind == "crd_mem_sz" and level in layout.coordinates:
        level = layout.fields[layout.coordinates[level][0]].level
    if (kind, level) not in fields_of(encoding):
        raise unsupported(op, f"for {kind}, which this encoding does not have there")
    return kind, level


def _naming(field: SpecifierField) -> dict[str, Attribute]:
    kind, level = field
    where: dict[str, Attribute] = {} if level is None else {"level": IntegerAttr(level, types.INDEX)}
    return {"specifierKind": keyword("sparse_tensor.kind", kind), **where}


class WithSpecifier(Convention):
    """Passes a tensor with an encoding as MLIR's code generation does: its buffers, then a specifier."""

    keeps_specifiers = True

    def sparse_types(self, type: Attribute, encoding: Encoding) -> list[Attribute]:
        return [*buffer_types(encoding, types.element_of(type)), StorageSpecifierType(encoding)]

    def sparse_parts(self, storage: Storage, encoding: Encoding) -> list[Value]:
        b, type = storage.b, StorageSpecifierType(encoding)
        sizes = [storage.level_size(level) for level in range(len(encoding.levels))]
        words = (*sizes, *(buffer.length for buffer in storage.buffers), *bounds_of(storage, encoding))
        specifier = b.value("sparse_tensor.storage_specifier.init", (), type)
        for field, word in zip(fields_of(encoding), words, strict=True):
            specifier = b.value("sparse_tensor.storage_specifier.set", (specifier, word), type, _naming(field))
        return [*storage.buffers, specifier]

    def sparse_value(self, parts: Sequence[Value], type: Attribute, encoding: Encoding) -> Lowered:
        *buffers, specifier = parts
        b = specifier.b
        levels, lengths, *bounds = (
            [b.value("sparse_tensor.storage_specifier.get", (specifier,), types.INDEX, _naming(x)) for x in group]
            for group in field_groups(encoding)
        )
        whole = {x.dim: size * (x.divisor or 1) for x, size in zip(encoding.levels, levels) if not x.modulus}
        sizes = known_sizes([whole[dim] for dim in range(encoding.rank)], type)
        used = [b.reshape(buffer, [length], (None,)) for buffer, length in zip(buffers, lengths)]
        return stored(encoding, sizes, used, [word for group in bounds for word in group])


@handles(*(f"sparse_tensor.storage_specifier.{name}" for name in ("init", "get", "set")))
def _specifier(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    if lowering.convention.keeps_specifiers:
        return lowering.copy_op(op)
    source = lowering.values[op.operands[0]] if op.operands else None
    fields = fields_of(specifier_encoding((op.operands or op.results)[0]))
    words = dict(zip(fields, source.fields if isinstance(source, Record) else ()))
    if op.name.endswith("get"):
        return [words[field_named_by(op)]]
    if op.name.endswith("set"):
        words[field_named_by(op)] = lowering.scalar(op.operands[1])
    wanted = fields_of(specifier_encoding(op.results[0]))
    return [Record(tuple(words.get(field, lowering.b.constant(0)) for field in wanted))]
