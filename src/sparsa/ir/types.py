"""Types that the compiler builds over and over, made once each."""

from functools import cache, lru_cache
from typing import Any, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    BoolAttr,
    ComplexType,
    IndexType,
    IntegerType,
    MemRefType,
    NoneAttr,
    ShapedType,
    StridedLayoutAttr,
    TensorType,
    VectorType,
)
from xdsl.ir import Attribute

from sparsa.formats.encoding import Encoding
from sparsa.ir.encoding_attr import EncodingAttr

INDEX = IndexType()
I1, I8, I32, I64 = builtin.i1, builtin.i8, builtin.i32, builtin.i64
F32, F64 = builtin.f32, builtin.f64

type StaticShape = tuple[int | None, ...]
"""Static extents; `None` is dynamic."""


@cache
def integer(width: int) -> Attribute:
    """The signless integer of this width; as in encodings, 0 means `index`."""
    return IntegerType(width) if width else INDEX


def _extents(shape: StaticShape) -> list[int]:
    return [DYNAMIC_INDEX if extent is None else extent for extent in shape]


@cache
def memref(element: Attribute, shape: StaticShape = (None,)) -> MemRefType:
    return MemRefType(cast(Any, element), _extents(shape))


@cache
def window(element: Attribute) -> MemRefType:
    """A contiguous part of a one-dimensional buffer."""
    return MemRefType(cast(Any, element), [DYNAMIC_INDEX], StridedLayoutAttr([1], None))


class Scalable(int):
    """A number of lanes that the hardware multiplies by its `vscale`."""


@lru_cache(maxsize=None, typed=True)
def vector(element: Attribute, lanes: int) -> VectorType[Any]:
    return VectorType(element, [int(lanes)], ArrayAttr([BoolAttr.from_bool(isinstance(lanes, Scalable))]))


@cache
def tensor(element: Attribute, shape: StaticShape, encoding: Encoding | None = None) -> TensorType:
    return TensorType(element, _extents(shape), NoneAttr() if encoding is None else EncodingAttr(encoding))


def shape_of(type: Attribute) -> StaticShape:
    return tuple(None if extent == DYNAMIC_INDEX else extent for extent in cast(ShapedType, type).get_shape())


def encoding_of(type: Attribute) -> Encoding | None:
    if isinstance(type, TensorType) and isinstance(type.encoding, EncodingAttr):
        return type.encoding.data
    return None


def sparse_encoding(type: Attribute) -> Encoding:
    """The encoding of a tensor type that is known to have one."""
    encoding = encoding_of(type)
    assert encoding is not None
    return encoding


def has_sparse_level(type: Attribute) -> bool:
    encoding = encoding_of(type)
    return encoding is not None and not encoding.is_dense


def is_strided(type: Attribute) -> bool:
    return isinstance(type, MemRefType) and not isinstance(type.layout, NoneAttr)


def element_of(type: Attribute) -> Attribute:
    """The element type of a tensor, memref or vector, or the type of a complex number's parts."""
    return cast("MemRefType | ComplexType", type).element_type


def scalar_of(type: Attribute) -> Attribute:
    """The type of one lane."""
    return type.element_type if isinstance(type, VectorType) else type


def lanes_of(type: Attribute) -> int | None:
    if not isinstance(type, VectorType):
        return None
    return Scalable(type.element_count()) if type.get_num_scalable_dims() else type.element_count()


def shaped_like(model: Attribute, scalar: Attribute) -> Attribute:
    """`scalar`, as a vector if `model` is one."""
    lanes = lanes_of(model)
    return scalar if lanes is None else vector(scalar, lanes)


def is_integer(type: Attribute) -> bool:
    return isinstance(type, IndexType | IntegerType)


def is_complex(type: Attribute) -> bool:
    return isinstance(type, ComplexType)


def bit_width(type: Attribute) -> int:
    if isinstance(type, ComplexType):
        return 2 * bit_width(type.element_type)
    return 64 if isinstance(type, IndexType) else cast(builtin.FixedBitwidthType, type).bitwidth
