"""Changes of format and dtype. Each is the identity kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from sparsa.array.execution import Operand, Operation, evaluate, operand_kind
from sparsa.array.indexed import describe_indexed
from sparsa.array.program import apply, cast, operand
from sparsa.array.result_format import sized
from sparsa.array.stored_array import StoredArray
from sparsa.formats.encoding import Encoding


def _describe_conversion(parameters: tuple[Encoding | None, np.dtype], source: Operand) -> Operation:
    wanted, dtype = parameters
    body, loops = cast(operand(0, source.dtype), dtype), tuple(range(source.ndim))
    if wanted is None:
        return Operation((loops, loops), body, dtype, source.shape, None)
    kind = operand_kind(source)
    if not kind.is_sparse and not wanted.is_dense:
        body = apply("nonzero", body)
    return Operation((loops, loops), body, dtype, source.shape, sized(wanted, source.shape, [kind]), wanted)


def convert(source: Operand, encoding: Encoding | None, dtype: np.dtype | None = None) -> Any:
    """An ndarray if `encoding` is None. A sparse source keeps its stored zeros, and a dense one drops them."""
    return evaluate(_describe_conversion, (encoding, source.dtype if dtype is None else dtype), source)


def has_format(array: StoredArray, encoding: Encoding) -> bool:
    """Widths that `encoding` leaves open match any."""
    own = array._encoding
    return own == encoding.with_widths(encoding.pos_width or own.pos_width, encoding.crd_width or own.crd_width)


def _describe_count(_: None, array: Operand) -> Operation:
    ones = ("one", np.dtype(np.int64), operand(0, array.dtype))
    return describe_indexed([array], [range(array.ndim)], [], ones, ones[1])


def count_entries(array: StoredArray) -> int:
    """Counts by walking, which skips padding."""
    return int(evaluate(_describe_count, None, array))
