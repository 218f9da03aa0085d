"""Folds an array over some axes: first its stored entries, and then the absent ones at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsa.array import expressions as ex
from sparsa.array.elementwise import describe_cast, pointwise
from sparsa.array.expressions import BOOL, FLOAT64, INT64, Expression
from sparsa.array.graph import Combiner, Node, constant
from sparsa.array.nests import Loops, accumulator, combiner_of
from sparsa.errors import ShapeError

LARGEST_COUNT = (1 << 63) - 1


class Over(NamedTuple):
    """Which axes are reduced, and whether they stay with size 1."""

    axes: tuple[int, ...]
    keepdims: bool = False

    def labels(self, ndim: int) -> list[int | None]:
        return [None if dim in self.axes else dim for dim in range(ndim) if self.keepdims or dim not in self.axes]

    def cells(self, node: Node) -> int:
        return math.prod(node.shape[axis] for axis in self.axes)


def over_stored(
    node: Node,
    over: Over,
    term: Callable[[Loops, Expression], Expression],
    combiner: str | Combiner = "add",
) -> Node:
    """Reduces `term` of each stored value. Where there is none, a dense result holds the identity."""
    loops, labels = Loops(), range(node.ndim)
    entry = loops.stored(node, labels)
    body = ex.at(entry, term(loops, ex.filled(entry)))
    joins = combiner_of(combiner, body[1]) if isinstance(combiner, str) else combiner
    return loops.finish(body, over.labels(node.ndim), joins)


def count_stored(node: Node, over: Over) -> Node:
    return over_stored(node, over, lambda *_: ex.literal(1, INT64))


def fill_of(node: Node) -> Node:
    return node.fill or Loops().finish(ex.zero(node.dtype), ())


def with_absent(stored: Node, node: Node, over: Over, name: str, each: Node) -> Node:
    """Joins `each` into the reduced stored entries, once for every absent entry of `node`."""
    dtype, cells = stored.dtype, over.cells(node)
    combiner = combiner_of(name, dtype)
    assert combiner is not None

    def joined(total: Expression, count: Expression, each: Expression, cells: Expression) -> Expression:
        absent = ex.apply("subtract", cells, ex.cast(count, cells[1]))
        has_absent = ex.test("greater", absent, ex.zero(absent[1]))
        if name in ("add", "multiply") and dtype != BOOL:
            each = ex.apply("multiply" if name == "add" else "power", each, ex.cast(absent, dtype))
        total = ex.where(ex.cast(count, BOOL), total, combiner.identity)
        return ex.where(has_absent, ex.apply(name, total, each), total)

    size = constant(min(cells, LARGEST_COUNT), INT64) if dtype.kind in "biu" else constant(float(cells))
    keeps_zero = node.fill is None and name != "add" and cells > 0 and stored.is_sparse
    return pointwise(joined, [stored, count_stored(node, over), each, size], keeps_zero=keeps_zero)


def reduced(node: Node, over: Over, name: str, dtype: np.dtype) -> Node:
    """The reduction by a ufunc that has an identity, in `dtype`, with absent entries counted."""
    if not over.axes:
        return describe_cast(dtype, node)
    if name == "add" and node.fill is None:
        loops = Loops()
        return loops.finish(ex.cast(loops.stored(node, range(node.ndim)), dtype), over.labels(node.ndim))
    stored = over_stored(node, over, lambda _, value: ex.cast(value, dtype), name)
    return with_absent(stored, node, over, name, describe_cast(dtype, fill_of(node))) if node.is_sparse else stored


def sum_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype))


def mean_dtype(dtype: np.dtype) -> np.dtype:
    return FLOAT64 if dtype.kind in "biu" else dtype


def precise(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.complex128) if dtype.kind == "c" else FLOAT64


def total_dtype(node: Node, over: Over, dtype: np.dtype) -> np.dtype:
    """One running total of many float32 terms would drift, where NumPy's pairwise sums do not."""
    return precise(dtype) if dtype.kind in "fc" and len(over.axes) == node.ndim else accumulator(dtype)


def extreme(side: str, node: Node, over: Over, skips_nan: bool = False) -> Node:
    """`side` is "min" or "max"."""
    if not over.cells(node):
        raise ShapeError(f"the {side}imum over an axis of size 0 has no value; the shape is {node.shape}")
    return reduced(node, over, f"f{side}" if skips_nan else f"{side}imum", node.dtype)
