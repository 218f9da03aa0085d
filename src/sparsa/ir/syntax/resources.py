"""Reads the section `{-# ... #-}`, in which a file keeps the bytes of its `dense_resource` literals."""

import math
import re
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ShapedType, TensorType
from xdsl.ir import Attribute

from sparsa.ir import types
from sparsa.ir.literals import MissingResourceAttr, dense_attribute, dtype_of
from sparsa.ir.syntax.literals import LiteralError

_STRING_OR_COMMENT = r'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*+'
METADATA = re.compile(rf'\{{-#(?:[^"/#]++|{_STRING_OR_COMMENT})*+#-\}}')
_SECTION = re.compile(rf"{_STRING_OR_COMMENT}|({METADATA.pattern})")
_TOKEN = re.compile(rf"{_STRING_OR_COMMENT}|[\w$.]+|[{{}}]")
_ALIGNMENT_BYTES = 4
"""A blob starts with the alignment that it asks for."""


def find_resources(text: str) -> dict[str, slice]:
    """Where the blob of each builtin resource lies in the text, with its quotes."""
    found = {}
    for section in (match for match in _SECTION.finditer(text) if match.lastindex):
        path, key = [], None
        for token in _TOKEN.finditer(text, section.start() + len("{-#"), section.end()):
            first = text[token.start()]
            if first in "{}":
                path, key = [*path, key] if first == "{" else path[:-1], None
            elif first != "/" and key is None:
                key = token[0].strip('"')
            elif first != "/":
                if path == ["dialect_resources", "builtin"]:
                    found[key] = slice(*token.span())
                key = None
    return found


def read_resource(name: str, text: str, blob: slice | None, type: Any, start: int) -> Attribute:
    """The literal `dense_resource<name> : type`, which stands at `start`."""
    if not isinstance(type, ShapedType) or None in types.shape_of(type):
        raise LiteralError("a literal needs a ranked type with a static shape", start)
    if blob is None:
        if not isinstance(type, TensorType):
            raise LiteralError(f"the file does not hold the resource '{name}'", start)
        return MissingResourceAttr((name, type))
    dtype = dtype_of(types.element_of(type))
    if not re.fullmatch(r'"0x[0-9a-fA-F]{8,}+"', text[blob]) or (blob.stop - blob.start) % 2:
        raise LiteralError("expected a blob in hexadecimal: 0x, four bytes of alignment, and the data", blob.start)
    raw = np.frombuffer(bytes.fromhex(text[blob.start + len('"0x') : blob.stop - 1]), np.uint8)[_ALIGNMENT_BYTES:]
    if len(raw) != (needed := math.prod(type.get_shape()) * dtype.itemsize):
        raise LiteralError(f"the resource '{name}' has {len(raw)} bytes, and {type} needs {needed}", start)
    return dense_attribute(type, raw != 0 if dtype == np.bool_ else raw.view(dtype))
