"""The kinds of property that op definitions name: which attributes each admits, and its short syntax."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, DenseArrayBase, IntegerAttr, SymbolRefAttr
from xdsl.dialects.utils import FastMathAttrBase
from xdsl.ir import Attribute, Operation, TypedAttribute

from sparsa.ir import enums, types
from sparsa.ir.definition import Definition
from sparsa.ir.encoding_attr import EncodingAttr
from sparsa.ir.literals import MissingResourceAttr, is_literal


@dataclass(frozen=True)
class PropertyKind:
    """What a property may hold, and its syntax. `write` first takes the function that spells attributes in full."""

    description: str
    admits: Callable[[Any], bool]
    read: Callable[[Any], Attribute] = lambda parser: parser.parse_attribute()
    write: Callable[[Callable[[Attribute], str], Any], str] = lambda spell, attribute: spell(attribute)


def _instance(description: str, *classes: type) -> PropertyKind:
    return PropertyKind(description, lambda attribute: isinstance(attribute, classes))


def _array_of(admits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda attribute: isinstance(attribute, ArrayAttr) and all(map(admits, attribute.data))


def _is_integer(attribute: Any) -> bool:
    return isinstance(attribute, IntegerAttr)


def _integer(type: Any) -> PropertyKind:
    return PropertyKind(
        f"an integer of type {'index' if type is types.INDEX else f'i{type.bitwidth}'}",
        lambda attribute: _is_integer(attribute) and attribute.type == type,
        lambda parser: IntegerAttr(parser.parse_integer(allow_boolean=False), type),
        lambda _, attribute: str(attribute.value.data),
    )


def _numbered(choices: tuple[str, ...]) -> PropertyKind:
    return PropertyKind(
        f"an integer below {len(choices)}",
        lambda attribute: _is_integer(attribute) and 0 <= attribute.value.data < len(choices),
        lambda parser: IntegerAttr(choices.index(enums.parse_choice(parser, choices)), types.I64),
        lambda _, attribute: choices[attribute.value.data],
    )


def _flag(false: str, true: str) -> PropertyKind:
    return PropertyKind(
        "true or false",
        lambda attribute: _is_integer(attribute) and attribute.type == types.I1,
        lambda parser: IntegerAttr.from_bool(enums.parse_choice(parser, (false, true)) == true),
        lambda _, attribute: true if attribute.value.data else false,
    )


def _keyword(name: str) -> PropertyKind:
    kind = enums.keyword_class(name)
    return PropertyKind(
        f"a #{name}",
        lambda attribute: attribute.name == name,
        lambda parser: kind(kind.parse_parameter(parser)),
        lambda spell, attribute: attribute.data if kind.is_bare() else spell(attribute).removeprefix(f"#{name}"),
    )


def read_list(parser: Any) -> Attribute:
    """`[1, 2]`, as an array of i64."""
    return DenseArrayBase.from_list(types.I64, parser.listed("[]", parser.parse_integer))


_KINDS = {
    "any": _instance("an attribute", Attribute),
    "unit": _instance("a unit attribute", builtin.UnitAttr),
    "string": _instance("a string", builtin.StringAttr),
    "array": _instance("an array", ArrayAttr),
    "map": _instance("an affine map", AffineMapAttr),
    "bare_map": PropertyKind(
        "an affine map",
        lambda x: isinstance(x, AffineMapAttr),
        lambda parser: AffineMapAttr(parser.parse_affine_map()),
        lambda _, attribute: f" {attribute.data}",
    ),
    "set": _instance("an integer set", builtin.AffineSetAttr),
    "function": _instance("a function type", builtin.FunctionType),
    "encoding": _instance("a sparse tensor encoding", EncodingAttr),
    "symbol": _instance("a symbol", SymbolRefAttr),
    "typed": PropertyKind("a number or a literal", lambda x: isinstance(x, TypedAttribute) or is_literal(x)),
    "constant": PropertyKind(
        "a number or a literal", lambda x: isinstance(x, TypedAttribute | MissingResourceAttr) or is_literal(x)
    ),
    "bool": _flag("false", "true"),
    "access": _flag("read", "write"),
    "cache": _flag("instr", "data"),
    "integers": PropertyKind("an array of integers", _array_of(_is_integer)),
    "maps": PropertyKind("an array of affine maps", _array_of(lambda x: isinstance(x, AffineMapAttr))),
    "iterators": PropertyKind(
        'an array of "parallel" and "reduction"', _array_of(lambda x: x.name == "linalg.iterator_type")
    ),
    "groups": PropertyKind(
        "an array of arrays of integers",
        _array_of(_array_of(_is_integer)),
        write=lambda _, groups: f" {[[dim.value.data for dim in group] for group in groups]}",
    ),
    "list": PropertyKind(
        "an array<i64>",
        lambda x: isinstance(x, DenseArrayBase) and types.is_integer(x.elt_type),
        read_list,
        lambda _, attribute: f" {list(attribute.get_values())}",
    ),
    "fastmath": PropertyKind(
        "an #arith.fastmath",
        lambda x: isinstance(x, FastMathAttrBase),
        lambda parser: enums.FastMathAttr.new(enums.FastMathAttr.parse_parameter(parser)),
        lambda spell, attribute: spell(attribute).removeprefix("#arith.fastmath"),
    ),
    "index": _integer(types.INDEX),
    "i64": _integer(types.I64),
    "i32": _integer(types.I32),
    "cmpi": _numbered(enums.INTEGER_PREDICATES),
    "cmpf": _numbered(enums.FLOAT_PREDICATES),
    "atomic": _numbered(enums.ATOMIC_KINDS),
}


def unfit_property(op: Operation, definition: Definition) -> str | None:
    """What the op needs, if one of its properties is missing or of the wrong kind."""
    for name, entry in definition.properties.items():
        kind, is_optional = kind_named(entry.kind), bool(entry.count)
        fits = kind.admits(op.properties[name]) if name in op.properties else is_optional
        if not fits:
            return f"needs {kind.description} as '{name}'"
    return None


@cache
def kind_named(name: str | None) -> PropertyKind:
    """The kind that a definition names. Each enumeration of `enums` is a kind too."""
    return _KINDS.get(name or "any") or _keyword("arith.overflow" if name == "overflow" else name or "")
