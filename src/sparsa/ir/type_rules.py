"""The constraints and derivations of types that op definitions name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import AnyFloat, IntegerType, Signedness, TensorType, VectorType
from xdsl.ir import Attribute

from sparsa.ir import types
from sparsa.ir.opaque_types import IteratorType, IterSpaceType, StorageSpecifierType


def lane_type(type: Attribute) -> Attribute:
    """The scalar that an elementwise op works on."""
    return type.element_type if isinstance(type, TensorType | VectorType) else type


def with_element(model: Attribute, element: Attribute) -> Attribute:
    """A tensor or vector like `model` of these elements, or the element itself."""
    if isinstance(model, TensorType):
        return TensorType(element, model.shape, model.encoding)
    return VectorType(element, model.shape, model.scalable_dims) if isinstance(model, VectorType) else element


def is_float(type: Attribute) -> bool:
    """Whether it is a scalar float type."""
    return isinstance(type, AnyFloat)


def _is_signless(type: Attribute) -> bool:
    return type == types.INDEX or (isinstance(type, IntegerType) and type.signedness.data == Signedness.SIGNLESS)


def _named(*names: str) -> Callable[[Attribute], bool]:
    return lambda type: type.name in names


CONSTRAINTS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "integer": ("a signless integer or index", _is_signless),
    "integers": ("signless-integer-like", lambda type: _is_signless(lane_type(type))),
    "floats": ("floating-point-like", lambda type: is_float(lane_type(type))),
    "flags": ("bool-like", lambda type: lane_type(type) == types.I1),
    "complex": ("a complex type of floats", lambda type: types.is_complex(type) and is_float(type.element_type)),
    "length": (
        "an integer, or a tensor of one",
        lambda type: types.is_integer(lane_type(type)) and not (hasattr(type, "shape") and type.get_shape()),
    ),
    "printable": ("a number or a vector", lambda type: not type.name.endswith(("tensor", "memref"))),
    "tensor": ("a ranked tensor", _named("tensor")),
    "any_tensor": ("a tensor", _named("tensor", "unranked_tensor")),
    "sparse": ("a sparse tensor", lambda type: types.encoding_of(type) is not None),
    "memref": ("a ranked memref", _named("memref")),
    "any_memref": ("a memref", _named("memref", "unranked_memref")),
    "shaped": ("a ranked tensor or memref", _named("tensor", "memref")),
    "vector": ("a vector", _named("vector")),
    "specifier": ("a storage specifier", _named(StorageSpecifierType.name)),
    "space": ("an iteration space", _named(IterSpaceType.name)),
    "iterator": ("an iterator", _named(IteratorType.name)),
}


def derived(rule: str, known: Mapping[str, Sequence[Any]], properties: Mapping[str, Any]) -> Attribute | None:
    """The type that `rule` gives from the types of the op's other values, or `None` if they do not suit it."""
    function, _, source = rule.rstrip(")").rpartition("(")
    if not function and source not in known:
        return {"index": types.INDEX, "i1": types.I1, "i64": types.I64}.get(source)
    if source == "index":
        return types.INDEX
    if not known.get(source):
        return None
    type = known[source][0]
    if function == "element":
        return getattr(type, "element_type", None)
    if function == "tensor":
        return TensorType(type.element_type, type.shape) if type.name == "memref" else None
    if function == "part" and isinstance(type, VectorType):
        shape = type.get_shape()[len(properties["static_position"]) :]
        return VectorType(type.element_type, shape) if shape else type.element_type
    if function == "shuffled" and isinstance(type, VectorType):
        return VectorType(type.element_type, [len(properties["mask"]), *type.get_shape()[1:]])
    return with_element(type, types.I1) if function == "flags" else type
