"""NumPy's reductions, over any axes."""

import builtins
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import Axes, Out, deliver, normalized_axes, one_axis, optional_dtype
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.ops.elementwise import (
    applied,
    describe_cast,
    describe_ufunc,
    describe_where,
    elementwise,
    in_dtype,
    pointwise,
)
from sparsa.array.ops.folds import (
    LARGEST_COUNT,
    Over,
    as_float,
    extreme,
    fill_of,
    mean_dtype,
    over_stored,
    precise,
    reduced,
    sum_dtype,
    total_dtype,
    with_absent,
)
from sparsa.array.tracing.traced import concrete
from sparsa.errors import ArgumentError, ShapeError
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import BOOL, FLOAT64, INT64, Expression
from sparsa.graph.kind import real_dtype
from sparsa.graph.nests import Loops, rearranged
from sparsa.graph.nodes import Node, constant
from sparsa.graph.operations import Combiner, Constant

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "prod",
    "std",
    "sum",
    "var",
]

type _Reduction = Callable[..., Result]


def _without_nan(node: Node, replacement: int) -> Node:
    if node.dtype.kind in "biu":
        return node
    stand_in = constant(replacement, node.dtype)
    stand_in.sign = replacement
    return describe_where(None, applied(np.isnan, node), stand_in, node)


def _fold(name: str, node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool) -> Node:
    dtype = dtype or sum_dtype(node.dtype)
    node = _without_nan(node, int(name == "multiply")) if skips_nan else node
    node = node if np.can_cast(node.dtype, dtype) else in_dtype(node, dtype)
    return in_dtype(reduced(node, over, name, total_dtype(dtype)), dtype)


def _extreme(side: str, node: Node, over: Over, _: np.dtype | None, skips_nan: bool) -> Node:
    return extreme(side, node, over, skips_nan)


def _any(node: Node, over: Over, *_: object) -> Node:
    return reduced(node, over, "add", BOOL)


def _all(node: Node, over: Over, *_: object) -> Node:
    return reduced(node, over, "multiply", BOOL)


def _count_nonzero(node: Node, over: Over, *_: object) -> Node:
    if node.fill is not None and over.cells(node) > LARGEST_COUNT:
        raise ShapeError(f"with a nonzero fill value, the count over the shape {node.shape} does not fit 64 bits")
    return reduced(describe_cast(BOOL, node), over, "add", INT64)


def _divided(total: Node, count: Node) -> Node:
    """The quotient. Unlike the ufunc, this gives NaN for an absent zero over zero."""
    is_safe = total.is_sparse and total.fill is None and isinstance(count.op, Constant) and count.op.value > 0
    return pointwise(lambda x, n: ex.apply("divide", x, ex.cast(n, x.dtype)), [total, count], keeps_zero=bool(is_safe))


def _samples(node: Node, over: Over, skips_nan: bool, ddof: float = 0) -> Node:
    if not skips_nan:
        return constant(builtins.max(as_float(over.cells(node)) - ddof, 0.0))
    if node.fill is None:
        missing = reduced(applied(np.isnan, node), over, "add", FLOAT64)
        operands = [constant(as_float(over.cells(node)) - ddof), missing]
    else:
        # Under a fill of NaN, the few numbers would be lost in the difference of two huge counts.
        numbers = reduced(pointwise(lambda x: ex.test("equal", x, x), [node]), over, "add", FLOAT64)
        operands = [numbers, constant(ddof, FLOAT64)]
    return pointwise(lambda n, x: ex.apply("maximum", ex.apply("subtract", n, x), ex.zero(FLOAT64)), operands)


def _precise_mean(node: Node, over: Over, skips_nan: bool) -> Node:
    total = reduced(_without_nan(node, 0) if skips_nan else node, over, "add", precise(node.dtype))
    return _divided(total, _samples(node, over, skips_nan))


def _mean(node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool) -> Node:
    return in_dtype(_precise_mean(node, over, skips_nan), dtype or mean_dtype(node.dtype))


def _variance(takes_root: bool, node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool, ddof: float) -> Node:
    """Two passes in double precision: the mean, and then the squared distances from it."""
    mean = _precise_mean(node, over, skips_nan)

    def distance(value: Expression, mean: Expression) -> Expression:
        gap = ex.apply("subtract", ex.cast(value, mean.dtype), mean)
        parts = [ex.Ufunc(FLOAT64, part, (gap,)) for part in ("real", "imag")] if gap.dtype.kind == "c" else [gap]
        squares = [ex.apply("square", part) for part in parts]
        square = ex.apply("add", *squares) if len(squares) > 1 else squares[0]
        return ex.where(ex.test("isnan", value), ex.zero(FLOAT64), square) if skips_nan else square

    total = over_stored(node, over, lambda loops, x: distance(x, loops.value(mean, over.labels(node.ndim))))
    if node.is_sparse:
        total = with_absent(total, node, over, "add", pointwise(distance, [fill_of(node), mean]))
    samples = _samples(node, over, skips_nan, ddof)
    variance = _divided(total, samples)
    if skips_nan:
        variance = pointwise(
            lambda x, n: ex.where(ex.cast(n, BOOL), x, ex.literal(np.nan, FLOAT64)), [variance, samples]
        )
    result = describe_ufunc(np.sqrt, variance) if takes_root else variance
    return in_dtype(result, dtype or real_dtype(mean_dtype(node.dtype)))


def _position(side: str, node: Node, over: Over, dtype: np.dtype | None, skips_nan: bool) -> Node:
    """The least of the stored positions that hold the extreme, and of the first absent one if that does."""
    if over.cells(node) > LARGEST_COUNT:
        raise ShapeError(f"a flat index into the shape {node.shape} does not fit 64 bits; give an axis")
    if node.is_sparse:
        is_in_order = len(over.axes) == 1 and not node.encoding.is_blocked and node.encoding.levels[0].type.full
        last = [*(dim for dim in node.encoding.dim_order if dim not in over.axes), *over.axes]
        node = rearranged(node, None if is_in_order and node.ndim == 2 and not node.kind.needs_64_bits else last)
    best, nowhere = extreme(side, node, over, skips_nan), ex.literal(LARGEST_COUNT, INT64)
    sizes = [constant(node.shape[axis], INT64) for axis in over.axes[1:]]

    def flat(loops: Loops, *_: Expression) -> Expression:
        position = loops.index(over.axes[0]) if over.axes else ex.zero(INT64)
        for axis, size in zip(over.axes[1:], sizes):
            position = ex.apply("add", ex.apply("multiply", position, loops.value(size)), loops.index(axis))
        return position

    def if_extreme(loops: Loops, value: Expression) -> Expression:
        return ex.where(ex.same(value, loops.value(best, over.labels(node.ndim))), flat(loops), nowhere)

    stored = over_stored(node, over, if_extreme, "minimum")
    if not node.is_sparse:
        return stored
    # Entries come in order, so counting those that sit at the count so far finds the first gap.
    count, position = ex.Load(INT64, 0), ex.Load(INT64, 1)
    counted = ex.apply("add", count, ex.cast(ex.test("equal", count, position), INT64))
    counting = Combiner(counted, ex.zero(INT64), is_ordered=True)

    def first(stored: Expression, gap: Expression, best: Expression, fill: Expression) -> Expression:
        return ex.where(ex.same(best, fill), ex.apply("minimum", stored, gap), stored)

    return pointwise(first, [stored, over_stored(node, over, flat, counting), best, fill_of(node)])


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


def _describe(parameters: tuple[str, Axes, bool, np.dtype | None, *tuple[float, ...]], node: Node) -> Node:
    name, axis, keepdims, dtype, *more = parameters
    over = Over.of(axis, node.ndim, keepdims)
    return _DESCRIPTIONS[name.removeprefix("nan")](node, over, dtype, name.startswith("nan"), *more)


def _reduce(
    name: str, array: ArrayLike, axis: Axes, dtype: DTypeLike | None, out: Out, keepdims: bool, *more: float
) -> Result:
    array = as_operand(array)
    if not array.ndim and type(axis) is int and axis in (0, -1) and name not in ("mean", "var", "std"):
        axis = None  # As NumPy allows.
    axis = axis if axis is None or type(axis) is int else normalized_axes(axis, array.ndim)
    return deliver(evaluate(_describe, (name, axis, keepdims, optional_dtype(dtype), *more), array), out)


def _named(function: _Reduction, name: str, summary: str) -> _Reduction:
    function.__name__ = function.__qualname__ = name
    skipping = " NaN is skipped." if name.startswith("nan") else ""
    function.__doc__ = f"{summary} over some axes, or over all. Absent entries count.{skipping}"
    return function


def _with_dtype(name: str, summary: str) -> _Reduction:
    def function(
        array: ArrayLike, axis: Axes = None, dtype: DTypeLike | None = None, out: Out = None, keepdims: bool = False
    ) -> Result:
        return _reduce(name, array, axis, dtype, out, keepdims)

    return _named(function, name, summary)


def _without_dtype(name: str, summary: str) -> _Reduction:
    def function(array: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Result:
        return _reduce(name, array, axis, None, out, keepdims)

    return _named(function, name, summary)


def _with_one_axis(name: str, summary: str) -> _Reduction:
    def function(array: ArrayLike, axis: int | None = None, out: Out = None, keepdims: bool = False) -> Result:
        array = as_operand(array)
        axis = None if axis is None else one_axis(axis, array.ndim or 1)
        may_fail = name.startswith("nan") and array.dtype.kind not in "biu" and 0 not in array.shape
        if may_fail and concrete(any(all(elementwise(np.isnan, array), axis))):
            raise ArgumentError(f"{name} met an all-NaN slice")
        return _reduce(name, array, axis, None, out, keepdims)

    return _named(function, name, summary)


def _with_ddof(name: str, summary: str) -> _Reduction:
    def function(
        array: ArrayLike,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        correction: float | None = None,
    ) -> Result:
        return _reduce(name, array, axis, dtype, out, keepdims, ddof if correction is None else correction)

    return _named(function, name, summary)


def _pair(make: Callable[[str, str], _Reduction], name: str, summary: str) -> Sequence[_Reduction]:
    return make(name, summary), make(f"nan{name}", summary)


sum, nansum = _pair(_with_dtype, "sum", "The sum")
prod, nanprod = _pair(_with_dtype, "prod", "The product")
mean, nanmean = _pair(_with_dtype, "mean", "The mean")
var, nanvar = _pair(_with_ddof, "var", "The variance")
std, nanstd = _pair(_with_ddof, "std", "The standard deviation")
min, nanmin = _pair(_without_dtype, "min", "The minimum")
max, nanmax = _pair(_without_dtype, "max", "The maximum")
argmin, nanargmin = _pair(_with_one_axis, "argmin", "The first position of the minimum")
argmax, nanargmax = _pair(_with_one_axis, "argmax", "The first position of the maximum")
any = _without_dtype("any", "Whether some value is nonzero")
all = _without_dtype("all", "Whether every value is nonzero")
count_nonzero = _without_dtype("count_nonzero", "The number of nonzero values")
