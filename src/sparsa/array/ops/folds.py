"""Folds an array over some axes: first its stored entries, and then the absent ones at once."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsa.array.arguments import Axes, normalized_axes
from sparsa.array.ops.elementwise import describe_cast, pointwise
from sparsa.errors import ShapeError
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import BOOL, FLOAT64, INT64, Expression
from sparsa.graph.nests import Loops, combiner_of
from sparsa.graph.nodes import Node, constant
from sparsa.graph.operations import Combiner

LARGEST_COUNT = (1 << 63) - 1


class Over(NamedTuple):
    """Which axes are reduced, and whether they stay with size 1."""

    axes: tuple[int, ...]
    keepdims: bool = False

    @staticmethod
    def of(axis: Axes, ndim: int, keepdims: bool) -> Over:
        return Over(tuple(sorted(normalized_axes(axis, ndim))), bool(keepdims))

    def labels(self, ndim: int) -> list[int | None]:
        return [None if dim in self.axes else dim for dim in range(ndim) if self.keepdims or dim not in self.axes]

    def cells(self, node: Node) -> int:
        return math.prod(node.shape[axis] for axis in self.axes)


def over_stored(
    node: Node, over: Over, term: Callable[[Loops, Expression], Expression], combiner: str | Combiner = "add"
) -> Node:
    """Reduces `term` of each stored value. Where there is none, a dense result holds the identity.

    An ordered combiner takes the axes in the order of the array's levels.
    """
    loops, labels = Loops(), range(node.ndim)
    if node.is_sparse and isinstance(combiner, Combiner) and combiner.is_ordered:
        for dim in node.encoding.dim_order:
            loops.index(dim)
    entry = loops.stored(node, labels)
    body = ex.at(entry, term(loops, ex.filled(entry)))
    joins = combiner_of(combiner, body.dtype) if isinstance(combiner, str) else combiner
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

    def joined(total: Expression, count: Expression, each: Expression, *cells: Expression) -> Expression:
        capped, residue, rounded = (ex.apply("subtract", size, ex.cast(count, size.dtype)) for size in cells)
        if name == "add" and dtype != BOOL:
            each = ex.apply("multiply", each, ex.cast(residue if dtype.kind in "iu" else rounded, dtype))
        elif name == "multiply" and dtype != BOOL:
            each = _power(each, residue, rounded)
        total = ex.where(ex.cast(count, BOOL), total, combiner.identity)
        return ex.where(ex.test("greater", capped, ex.zero(INT64)), ex.apply(name, total, each), total)

    sizes = [min(cells, LARGEST_COUNT), _residue(cells, name)]
    counts = [*(constant(size, INT64) for size in sizes), constant(as_float(cells))]
    keeps_zero = node.fill is None and name != "add" and cells > 0 and stored.is_sparse
    return pointwise(joined, [stored, count_stored(node, over), each, *counts], keeps_zero=keeps_zero)


def as_float(cells: int) -> float:
    """A count as a finite float, which the cells of many dimensions can outnumber."""
    return float(min(cells, 1 << 1023))


def _residue(cells: int, name: str) -> int:
    """An int64 that acts as this count does in wrapping arithmetic, as a factor or else as an exponent."""
    if cells <= LARGEST_COUNT:
        return cells
    if name == "add":
        return (cells + (1 << 63)) % (1 << 64) - (1 << 63)
    # Powers of an odd integer repeat within 2^62 steps. Those of an even one are zero long before.
    return (1 << 62) + cells % (1 << 62)


def _power(base: Expression, residue: Expression, rounded: Expression) -> Expression:
    """`base` to the power of a count. `rounded` is its size as a float, and `residue` has its exact low bits."""
    dtype = base.dtype
    if dtype.kind in "iu":
        return ex.cast(ex.apply("power", ex.cast(base, INT64), residue), dtype)
    if dtype.kind == "c":
        return ex.apply("integer_power", base, residue)
    size = ex.apply("power", ex.apply("absolute", base), ex.cast(rounded, dtype))
    is_odd = ex.cast(ex.apply("bitwise_and", residue, ex.literal(1, INT64)), BOOL)
    return ex.where(is_odd, ex.apply("copysign", size, base), size)


def _float_product(node: Node, over: Over, dtype: np.dtype) -> Node:
    """The product of floats, taken in turn as in NumPy: partial products could overflow where the whole does not.

    Absent factors come last wherever they lie, so an overflow before a zero must not leave NaN.
    """
    combiner = combiner_of("multiply", dtype)
    assert combiner is not None
    stored = over_stored(node, over, lambda _, value: ex.cast(value, dtype), combiner._replace(is_ordered=True))
    if not node.is_sparse:
        return stored
    product = with_absent(stored, node, over, "multiply", describe_cast(dtype, fill_of(node)))
    ordinary, zero, not_finite = (ex.literal(rank, INT64) for rank in range(3))

    def rank(value: Expression) -> Expression:
        return ex.where(ex.test("isfinite", value), ex.where(ex.cast(value, BOOL), ordinary, zero), not_finite)

    ranks = over_stored(node, over, lambda _, value: rank(value), "maximum")
    highest = with_absent(ranks, node, over, "maximum", pointwise(rank, [fill_of(node)]))

    def repaired(product: Expression, highest: Expression) -> Expression:
        is_lost = ex.apply("bitwise_and", ex.test("isnan", product), ex.test("equal", highest, zero))
        return ex.where(is_lost, ex.zero(dtype), product)

    return pointwise(repaired, [product, highest], keeps_zero=product.is_sparse and product.fill is None)


def reduced(node: Node, over: Over, name: str, dtype: np.dtype) -> Node:
    """The reduction by a ufunc that has an identity, in `dtype`, with absent entries counted."""
    if not over.axes:
        return describe_cast(dtype, node)
    if name == "add" and node.fill is None:
        loops = Loops()
        return loops.finish(ex.cast(loops.stored(node, range(node.ndim)), dtype), over.labels(node.ndim))
    if name == "multiply" and dtype.kind in "fc":
        return _float_product(node, over, dtype)
    stored = over_stored(node, over, lambda _, value: ex.cast(value, dtype), name)
    return with_absent(stored, node, over, name, describe_cast(dtype, fill_of(node))) if node.is_sparse else stored


def sum_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype))


def mean_dtype(dtype: np.dtype) -> np.dtype:
    return FLOAT64 if dtype.kind in "biu" else dtype


def precise(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.complex128) if dtype.kind == "c" else FLOAT64


def total_dtype(dtype: np.dtype) -> np.dtype:
    """What a sum of any length is kept in. A running total in less than double precision would drift."""
    return dtype if dtype.kind in "biu" else precise(dtype)


def tally_dtype(dtype: np.dtype) -> np.dtype:
    """As `total_dtype`, but truth values are counted."""
    return INT64 if dtype == BOOL else total_dtype(dtype)


def extreme(side: str, node: Node, over: Over, skips_nan: bool = False) -> Node:
    """The "min" or the "max", with absent entries counted."""
    if not over.cells(node):
        raise ShapeError(f"the {side}imum over an axis of size 0 has no value; the shape is {node.shape}")
    return reduced(node, over, f"f{side}" if skips_nan else f"{side}imum", node.dtype)
