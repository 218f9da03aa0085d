"""Changes of format and dtype. Each is the identity kernel."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sparsa.array import expressions as ex
from sparsa.array.elementwise import describe_cast
from sparsa.array.execution import evaluate
from sparsa.array.graph import Node, derived
from sparsa.array.nests import Loops, converted
from sparsa.formats.encoding import Encoding, row_major

SMALLEST_COPIED_BY_A_KERNEL = 1 << 16


def _describe_conversion(parameters: tuple[Encoding | None, np.dtype], source: Node, fill: Node | None = None) -> Node:
    wanted, dtype = parameters
    if source.dtype != dtype and source.kind.is_canonical:
        source = describe_cast(dtype, source)
    node = converted(source, wanted or row_major(source.ndim), fill)
    if wanted is None or not wanted.is_dense:
        return node
    # Asked for by its format, an array with all levels dense is still a `SparseArray`.
    wrapped = derived("nest", node.detail, node.operands, node.shape, dtype, wanted.with_widths(32, 32))
    return replace(wrapped, fixed=wanted)


def convert(source: Any, encoding: Encoding | None, dtype: np.dtype | None = None, *fill: np.ndarray) -> Any:
    """An ndarray if `encoding` is None. A sparse source keeps its stored zeros; a dense one drops `fill`, or zero."""
    return evaluate(_describe_conversion, (encoding, source.dtype if dtype is None else dtype), source, *fill)


def copied(buffer: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A kernel copies with threads, and into memory that needs no page faults if an earlier result has freed it."""
    return convert(buffer, None, dtype) if buffer.size >= SMALLEST_COPIED_BY_A_KERNEL else buffer.astype(dtype)


def has_format(array: Any, encoding: Encoding) -> bool:
    """Widths that `encoding` leaves open match any."""
    own = array._encoding
    return (
        own.levels == encoding.levels
        and encoding.pos_width in (0, own.pos_width)
        and encoding.crd_width in (0, own.crd_width)
    )


def _describe_count(_: None, node: Node) -> Node:
    loops = Loops()
    return loops.finish(ex.at(loops.stored(node), ex.literal(1, ex.INT64)), ())


def count_entries(array: Any) -> Any:
    """Counts by walking, which skips padding."""
    return evaluate(_describe_count, None, array)
