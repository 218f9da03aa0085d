"""Reads and writes the bodies of `dense<>` and `sparse<>`."""

import math
import re
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects.builtin import ShapedType, TensorType
from xdsl.ir import Attribute

from sparsa.ir import types
from sparsa.ir.literals import Packed, SparseElementsAttr, dense_attribute, dtype_of, literal_of

BODY = re.compile(r'(?:[^>"/]++|//[^\n]*+|"[^"\n]*+")*+>')
"""From after the opening bracket, through the closing one."""
MOST_LANES = 1 << 20
MOST_DIMENSIONS = 32

_TOKEN = re.compile(r'//[^\n]*|("[^"\n]*"|(?:-\s*)?(?:0x[0-9a-fA-F]+|[0-9]+(?:\.[0-9]*(?:[eE][-+]?[0-9]+)?)?)|\w+|\S)')
_TRUTHS = {"true": 1, "false": 0}
_LONGEST_LIST = 100

type _Token = tuple[str, int]


class LiteralError(Exception):
    """Its arguments are the cause and the position in the text."""


class _Elements:
    """One nested list, or one element, or a string of hexadecimal bytes."""

    def __init__(self, tokens: Iterator[_Token]) -> None:
        self._tokens = tokens
        self.numbers: list[_Token] = []
        self.pairs = 0
        first = next(tokens)
        self.start = first[1]
        self.shape = self._nest(first, 0)

    def fail(self, cause: str, position: int | None = None) -> NoReturn:
        raise LiteralError(cause, self.start if position is None else position)

    def _number(self, token: _Token) -> None:
        if token[0] in "[](),>":
            self.fail("expected a number", token[1])
        self.numbers.append(token)

    def _nest(self, token: _Token, depth: int) -> tuple[int, ...]:
        if token[0] == "(":
            self.pairs += 1
            for closer in ",)":
                self._number(next(self._tokens))
                if (token := next(self._tokens))[0] != closer:
                    self.fail(f"expected '{closer}'", token[1])
            return ()
        if token[0] != "[":
            self._number(token)
            return ()
        if depth == MOST_DIMENSIONS:
            self.fail(f"a literal may have at most {MOST_DIMENSIONS} dimensions", token[1])
        if (token := next(self._tokens))[0] == "]":
            return (0,)
        count, inner = 1, self._nest(token, depth + 1)
        while (token := next(self._tokens))[0] == ",":
            count += 1
            if self._nest(token := next(self._tokens), depth + 1) != inner:
                self.fail("the rows of a literal must all have one shape", token[1])
        if token[0] != "]":
            self.fail("expected ',' or ']'", token[1])
        return (count, *inner)

    @property
    def is_hexadecimal(self) -> bool:
        return not self.shape and self.numbers[0][0].startswith('"')

    def flat(self, element: Attribute, count: int) -> np.ndarray:
        """The values. `count` matters only to bits that are packed into bytes."""
        dtype = dtype_of(element)
        if self.is_hexadecimal:
            return self._unpacked(dtype, count)
        if len(self.numbers) * types.is_complex(element) != 2 * self.pairs:
            self.fail(f"the elements of this literal do not have the type {element}")
        scalar = types.element_of(element) if types.is_complex(element) else element
        if types.is_integer(scalar):
            width, is_unsigned = types.bit_width(scalar), dtype.kind == "u"
            numbers = [self._integer(token, width, is_unsigned) for token in self.numbers]
            return np.array(numbers, dtype)
        real = dtype_of(scalar)
        with np.errstate(over="ignore"):
            values = np.array([self._float(token) for token in self.numbers]).astype(real)
        for number, (text, position) in enumerate(self.numbers):
            if text.startswith("0x"):
                if int(text, 16) >> 8 * real.itemsize:
                    self.fail(f"the bit pattern does not fit {scalar}", position)
                values.view(f"u{real.itemsize}")[number] = int(text, 16)
        return values.view(dtype)

    def _unpacked(self, dtype: np.dtype, count: int) -> np.ndarray:
        text = self.numbers[0][0]
        if not re.fullmatch(r'"0x(?:[0-9a-fA-F]{2})*+"', text) or (len(text) - 4) % (2 * dtype.itemsize):
            self.fail("expected a string of whole elements in hexadecimal, starting with 0x")
        raw = np.frombuffer(bytes.fromhex(text[3:-1]), np.uint8)
        if dtype == np.bool_ and len(raw) == (count + 7) // 8:
            return np.unpackbits(raw, count=count, bitorder="little").view(dtype)
        return raw != 0 if dtype == np.bool_ else raw.view(dtype)

    def _integer(self, token: _Token, width: int, is_unsigned: bool) -> int:
        text = "".join(token[0].split())
        try:
            number = _TRUTHS[text] if text in _TRUTHS and width == 1 else int(text, 16 if "x" in text else 10)
        except ValueError:
            self.fail("expected an integer", token[1])
        half = 1 << (width - 1)
        if not (0 if is_unsigned else -half) <= number < 2 * half:
            self.fail(f"the integer does not fit {width} bits", token[1])
        return number if is_unsigned or number < half else number - 2 * half

    def _float(self, token: _Token) -> float:
        text = "".join(token[0].split())
        if text.startswith("0x") and len(text) > 2:
            return 0.0
        if "." not in text or not text.lstrip("-")[0].isdigit():
            self.fail("expected a floating-point number, with a decimal point", token[1])
        return float(text)


def read_literal(keyword: str, text: str, start: int, end: int, type: Attribute) -> Attribute:
    """The attribute of a literal. `text[start:end]` is what `BODY` matched."""
    if not isinstance(type, ShapedType) or None in types.shape_of(type):
        raise LiteralError("a literal needs a ranked type with a static shape", end)
    shape, element = tuple(type.get_shape()), types.element_of(type)
    count = math.prod(shape)
    if count > MOST_LANES and not isinstance(type, TensorType):
        raise LiteralError(f"a vector may have at most {MOST_LANES} elements", end)
    tokens = [(match[1], match.start()) for match in _TOKEN.finditer(text, start, end) if match[1]]
    if len(tokens) == 1:
        if keyword == "dense" and count:
            raise LiteralError(f"expected {count} elements", start)
        return dense_attribute(type, []) if keyword == "dense" else SparseElementsAttr(Packed(type, b""))
    remaining = iter(tokens)
    first = _Elements(remaining)
    if keyword == "sparse" and (token := next(remaining))[0] != ",":
        first.fail("expected ','", token[1])
    last = _Elements(remaining) if keyword == "sparse" else first
    if (token := next(remaining))[0] != ">":
        first.fail("expected '>'", token[1])
    if keyword == "sparse":
        return _sparse(first, last, type)
    values = first.flat(element, count)
    if first.shape not in ((), shape) or values.size not in (1, count):
        first.fail(f"the literal has the shape {list(first.shape or values.shape)}, and its type {list(shape)}")
    return dense_attribute(type, values)


def _sparse(indices: _Elements, entries: _Elements, type: Any) -> Attribute:
    shape = tuple(type.get_shape())
    coordinates = indices.flat(types.I64, 0)
    if not indices.shape and not indices.is_hexadecimal:
        coordinates = coordinates.repeat(len(shape))
    is_flat = len(indices.shape) == 1 and (len(shape) == 1 or not coordinates.size)
    has_rows = is_flat or indices.shape[1:] == (len(shape),) or not indices.shape
    if not shape or coordinates.size % len(shape) or not has_rows:
        indices.fail(f"expected a list of {len(shape)} coordinates for each entry")
    coordinates = coordinates.reshape(-1, len(shape))
    values = entries.flat(type.element_type, len(coordinates))
    if not entries.shape and values.size == 1:
        values = values.repeat(len(coordinates))
    if len(entries.shape) > 1 or len(values) != len(coordinates):
        entries.fail(f"expected a list of {len(coordinates)} values")
    outside = np.flatnonzero(((coordinates < 0) | (coordinates >= shape)).any(axis=1))
    if outside.size:
        indices.fail(f"the coordinates {coordinates[outside[0]].tolist()} lie outside the shape {list(shape)}")
    return SparseElementsAttr(Packed(type, values.tobytes(), coordinates.tobytes()))


def float_text(value: float, type: Any) -> str:
    """A float as MLIR writes it: six decimals if they give the same number back; NaN and infinity as their bits."""
    if not math.isfinite(value):
        return f"0x{type.pack((value,))[::-1].hex().upper()}"
    short = f"{value:.6e}"
    if type.round(float(short)) == value:
        return short
    mantissa, marker, exponent = repr(value).partition("e")
    return mantissa + ("" if "." in mantissa else ".0") + marker + exponent


def _nested(values: Any, element: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(_nested(row, element) for row in values)}]"
    if isinstance(values, complex):
        return f"({','.join(float_text(part, element.element_type) for part in (values.real, values.imag))})"
    return str(values).lower() if isinstance(values, int) else float_text(float(values), element)


def literal_text(attribute: Any) -> str:
    """The literal without its type."""
    literal, element = literal_of(attribute), attribute.type.element_type
    values = literal.values
    if literal.coordinates is not None:
        listed = f"{literal.coordinates.tolist()}, {_nested(values.tolist(), element)}" if values.size else ""
        return f"sparse<{listed}>"
    if not values.size:
        return "dense<>"
    if values.tobytes() == values.flat[0].tobytes() * values.size:
        return f"dense<{_nested(values.flat[0].item(), element)}>"
    if values.size > _LONGEST_LIST and types.bit_width(element) == 8 * values.itemsize:
        return f'dense<"0x{values.tobytes().hex().upper()}">'
    return f"dense<{_nested(values.tolist(), element)}>"
