"""Changes the precision of real and complex values, for totals that are kept wider than they are stored."""

from xdsl.dialects.builtin import ComplexType
from xdsl.ir import Attribute

from sparsa.ir import types
from sparsa.ir.structured import cast
from sparsa.ir.value import Value


def in_precision(value: Value, element: Attribute) -> Value:
    """A scalar, rounded or extended to another floating-point type."""
    if element == value.type:
        return value
    if not isinstance(element, ComplexType):
        return cast(value, element)
    parts = [value.convert(f"complex.{part}", value.element_type) for part in ("re", "im")]
    return value.b.value("complex.create", [cast(part, element.element_type) for part in parts], element)


def widened(value: Value) -> Value:
    """In double precision, unless it is an integer."""
    if types.is_integer(value.type):
        return value
    return in_precision(value, ComplexType(types.F64) if types.is_complex(value.type) else types.F64)
