"""Reductions over any axes. The stored entries are reduced, and then the absent ones are accounted for."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array import expressions as ex
from sparsa.array.arguments import Axes, deliver, normalized_axes, one_axis, optional_dtype
from sparsa.array.elementwise import describe_cast, describe_ufunc, describe_where, pointwise
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.expressions import BOOL, FLOAT64, INT64, Expression
from sparsa.array.graph import Combiner, Node, constant
from sparsa.array.kind import real_dtype
from sparsa.array.nests import Loops, accumulator, combiner_of, rearranged
from sparsa.array.stored_array import StoredArray
from sparsa.errors import ArgumentError, ShapeError

_LARGEST_COUNT = (1 << 63) - 1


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


def _with_absent(stored: Node, node: Node, over: Over, name: str, each: Node) -> Node:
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

    size = constant(builtins.min(cells, _LARGEST_COUNT), INT64) if dtype.kind in "biu" else constant(float(cells))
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
    return _with_absent(stored, node, over, name, describe_cast(dtype, fill_of(node))) if node.is_sparse else stored


def _cast(node: Node, dtype: np.dtype) -> Node:
    return node if node.dtype == dtype else describe_cast(dtype, node)


def sum_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype))


def mean_dtype(dtype: np.dtype) -> np.dtype:
    return FLOAT64 if dtype.kind in "biu" else dtype


def precise(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.complex128) if dtype.kind == "c" else FLOAT64


def _without_nan(node: Node, replacement: int) -> Node:
    if node.dtype.kind in "biu":
        return node
    stand_in = constant(replacement, node.dtype)
    stand_in.sign = replacement
    return describe_where(None, describe_ufunc(np.isnan, node), stand_in, node)


def _fold(name: str, node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool) -> Node:
    dtype = dtype or sum_dtype(node.dtype)
    node = _without_nan(node, int(name == "multiply")) if skips_nan else node
    # One running total of many float32 terms would drift, where NumPy's pairwise sums do not.
    is_long = name == "add" and dtype.kind in "fc" and len(over.axes) == node.ndim
    node = node if np.can_cast(node.dtype, dtype) else _cast(node, dtype)
    return _cast(reduced(node, over, name, precise(dtype) if is_long else accumulator(dtype)), dtype)


def _extreme(side: str, node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool) -> Node:
    if not over.cells(node):
        raise ShapeError(f"the {side}imum over an axis of size 0 has no value; the shape is {node.shape}")
    return reduced(node, over, f"f{side}" if skips_nan else f"{side}imum", node.dtype)


def _any(node: Node, over: Over, *_: object) -> Node:
    return reduced(node, over, "add", BOOL)


def _all(node: Node, over: Over, *_: object) -> Node:
    return reduced(node, over, "multiply", BOOL)


def _count_nonzero(node: Node, over: Over, *_: object) -> Node:
    return reduced(describe_cast(BOOL, node), over, "add", INT64)


def _divided(total: Node, count: Node) -> Node:
    """Unlike the ufunc, this gives NaN for an absent zero over zero."""
    is_safe = total.is_sparse and total.fill is None and count.op == "constant" and bool(count.detail > 0)
    return pointwise(lambda x, n: ex.apply("divide", x, ex.cast(n, x[1])), [total, count], keeps_zero=is_safe)


def _samples(node: Node, over: Over, skips_nan: bool, ddof: float = 0) -> Node:
    cells = float(over.cells(node)) - ddof
    if not skips_nan:
        return constant(builtins.max(cells, 0.0))
    missing = reduced(describe_ufunc(np.isnan, node), over, "add", FLOAT64)
    return pointwise(
        lambda n, x: ex.apply("maximum", ex.apply("subtract", n, x), ex.zero(FLOAT64)), [constant(cells), missing]
    )


def _precise_mean(node: Node, over: Over, skips_nan: bool) -> Node:
    total = reduced(_without_nan(node, 0) if skips_nan else node, over, "add", precise(node.dtype))
    return _divided(total, _samples(node, over, skips_nan))


def _mean(node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool) -> Node:
    return _cast(_precise_mean(node, over, skips_nan), dtype or mean_dtype(node.dtype))


def _variance(takes_root: bool, node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool, ddof: float) -> Node:
    """Two passes in double precision: the mean, and then the squared distances from it."""
    mean = _precise_mean(node, over, skips_nan)

    def distance(value: Expression, mean: Expression) -> Expression:
        gap = ex.apply("subtract", ex.cast(value, mean[1]), mean)
        squares = [ex.apply("square", (part, FLOAT64, gap)) for part in ("real", "imag")[: 1 + (gap[1].kind == "c")]]
        square = ex.apply("add", *squares) if len(squares) > 1 else squares[0]
        return ex.where(ex.test("isnan", value), ex.zero(FLOAT64), square) if skips_nan else square

    total = over_stored(node, over, lambda loops, x: distance(x, loops.value(mean, over.labels(node.ndim))))
    if node.is_sparse:
        total = _with_absent(total, node, over, "add", pointwise(distance, [fill_of(node), mean]))
    samples = _samples(node, over, skips_nan, ddof)
    variance = _divided(total, samples)
    if skips_nan:
        variance = pointwise(
            lambda x, n: ex.where(ex.cast(n, BOOL), x, ex.literal(np.nan, FLOAT64)), [variance, samples]
        )
    result = describe_ufunc(np.sqrt, variance) if takes_root else variance
    return _cast(result, dtype or real_dtype(mean_dtype(node.dtype)))


def _position(side: str, node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool) -> Node:
    """The least of the stored positions that hold the extreme, and of the first absent one if that does."""
    if over.cells(node) > _LARGEST_COUNT:
        raise ShapeError(f"a flat index into the shape {node.shape} does not fit 64 bits; give an axis")
    if node.is_sparse:
        is_ordered = len(over.axes) == 1 and not node.encoding.is_blocked and node.encoding.levels[0].type.full
        last = [*(dim for dim in node.encoding.dim_order if dim not in over.axes), *over.axes]
        node = rearranged(node, None if is_ordered and node.ndim == 2 and not node.kind.is_vast else last)
    extreme, nowhere = _extreme(side, node, over, None, skips_nan), ex.literal(_LARGEST_COUNT, INT64)
    sizes = [constant(node.shape[axis], INT64) for axis in over.axes[1:]]

    def flat(loops: Loops, *_: Expression) -> Expression:
        position = loops.index(over.axes[0]) if over.axes else ex.zero(INT64)
        for axis, size in zip(over.axes[1:], sizes):
            position = ex.apply("add", ex.apply("multiply", position, loops.value(size)), loops.index(axis))
        return position

    def if_extreme(loops: Loops, value: Expression) -> Expression:
        return ex.where(ex.same(value, loops.value(extreme, over.labels(node.ndim))), flat(loops), nowhere)

    stored = over_stored(node, over, if_extreme, "minimum")
    if not node.is_sparse:
        return stored
    # Entries come in order, so counting those that sit at the count so far finds the first gap.
    count, position = ex.operand(0, INT64), ex.operand(1, INT64)
    counting = Combiner(ex.apply("add", count, ex.cast(ex.test("equal", count, position), INT64)), ex.zero(INT64))

    def first(stored: Expression, gap: Expression, extreme: Expression, fill: Expression) -> Expression:
        return ex.where(ex.same(extreme, fill), ex.apply("minimum", stored, gap), stored)

    return pointwise(first, [stored, over_stored(node, over, flat, counting), extreme, fill_of(node)])


_DESCRIPTIONS: dict[str, Callable[..., Node]] = {
    "sum": partial(_fold, "add"),
    "prod": partial(_fold, "multiply"),
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "argmin": partial(_position, "min"),
    "argmax": partial(_position, "max"),
    "var": partial(_variance, False),
    "std": partial(_variance, True),
    "mean": _mean,
    "any": _any,
    "all": _all,
    "count_nonzero": _count_nonzero,
}


def _describe(parameters: tuple[Any, ...], node: Node) -> Node:
    name, axes, keepdims, dtype, *more = parameters
    over = Over(tuple(sorted(axes)), bool(keepdims))
    return _DESCRIPTIONS[name.removeprefix("nan")](node, over, dtype, name.startswith("nan"), *more)


def _reduce(name: str, array: Any, axis: Axes, dtype: DTypeLike | None, out: Any, keepdims: bool, *more: Any) -> Any:
    array = as_operand(array)
    parameters = (name, normalized_axes(axis, array.ndim), keepdims, optional_dtype(dtype), *more)
    return deliver(evaluate(_describe, parameters, array), out)


def _named(function: Callable[..., Any], name: str, summary: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    skipping = " NaN is skipped." if name.startswith("nan") else ""
    function.__doc__ = f"{summary} over some axes, or over all. Absent entries count.{skipping}"
    return function


def _with_dtype(name: str, summary: str) -> Callable[..., Any]:
    def function(
        array: Any, axis: Axes = None, dtype: DTypeLike | None = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        return _reduce(name, array, axis, dtype, out, keepdims)

    return _named(function, name, summary)


def _without_dtype(name: str, summary: str) -> Callable[..., Any]:
    def function(array: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
        if "arg" in name and axis is not None:
            axis = one_axis(axis, as_operand(array).ndim)  # pyright: ignore[reportArgumentType]
        if name.startswith("nanarg") and isinstance(array := as_operand(array), StoredArray) and 0 not in array.shape:
            is_nan: Any = np.isnan(array)  # pyright: ignore
            if is_nan.all(axis).any():
                raise ArgumentError(f"{name} met an all-NaN slice")
        return _reduce(name, array, axis, None, out, keepdims)

    return _named(function, name, summary)


def _with_ddof(name: str, summary: str) -> Callable[..., Any]:
    def function(
        array: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        return _reduce(name, array, axis, dtype, out, keepdims, ddof if correction is None else correction)

    return _named(function, name, summary)


def _pair(make: Callable[[str, str], Callable[..., Any]], name: str, summary: str) -> Sequence[Callable[..., Any]]:
    return make(name, summary), make(f"nan{name}", summary)


sum, nansum = _pair(_with_dtype, "sum", "The sum")
prod, nanprod = _pair(_with_dtype, "prod", "The product")
mean, nanmean = _pair(_with_dtype, "mean", "The mean")
var, nanvar = _pair(_with_ddof, "var", "The variance")
std, nanstd = _pair(_with_ddof, "std", "The standard deviation")
min, nanmin = _pair(_without_dtype, "min", "The minimum")
max, nanmax = _pair(_without_dtype, "max", "The maximum")
argmin, nanargmin = _pair(_without_dtype, "argmin", "The first position of the minimum")
argmax, nanargmax = _pair(_without_dtype, "argmax", "The first position of the maximum")
any = _without_dtype("any", "Whether some value is nonzero")
all = _without_dtype("all", "Whether every value is nonzero")
count_nonzero = _without_dtype("count_nonzero", "The number of nonzero values")


def _describe_norm(parameters: tuple[Any, tuple[int, ...], bool], node: Node) -> Node:
    order, axes, keepdims = parameters
    over, sizes = Over(axes, keepdims), describe_ufunc(np.absolute, _cast(node, mean_dtype(node.dtype)))
    dtype = sizes.dtype
    if order is None or order == ("fro" if len(axes) == 2 else 2):
        squares = describe_ufunc(np.square, _cast(sizes, FLOAT64))
        return _cast(describe_ufunc(np.sqrt, reduced(squares, over, "add", FLOAT64)), dtype)
    if len(axes) == 2 and order in (1, -1, np.inf, -np.inf):
        sums = reduced(sizes, Over((axes[order not in (1, -1)],), True), "add", dtype)
        return _extreme("max" if order > 0 else "min", sums, over, None, False)
    if len(axes) != 1 or isinstance(order, str):
        raise ArgumentError(f"the norm of order {order!r} over {len(axes)} axes is not supported")
    if order in (np.inf, -np.inf):
        return _extreme("max" if order > 0 else "min", sizes, over, None, False)
    if order in (0, 1):
        return _cast(reduced(_cast(sizes, FLOAT64 if order else BOOL), over, "add", FLOAT64), dtype)
    powers = describe_ufunc(np.power, sizes, constant(order, FLOAT64))
    return _cast(describe_ufunc(np.power, reduced(powers, over, "add", FLOAT64), constant(1 / order)), dtype)


def norm(array: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    """A vector or matrix norm, as `numpy.linalg.norm`. Those that need singular values are not supported."""
    array = as_operand(array)
    return evaluate(_describe_norm, (ord, normalized_axes(axis, array.ndim), bool(keepdims)), array)
