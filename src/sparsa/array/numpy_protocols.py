"""Lets NumPy's own ufuncs and functions take sparse and traced arrays."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from sparsa.array import functions
from sparsa.array.annotations import ArrayLike, Result, Sparse
from sparsa.array.arguments import deliver, one_axis
from sparsa.array.execution import Traced, as_operand
from sparsa.array.foreign import container_among
from sparsa.array.ops.elementwise import elementwise
from sparsa.array.ops.folds import mean_dtype
from sparsa.array.ops.scans import accumulate
from sparsa.array.ops.shaping import at_least
from sparsa.array.sparse_array import SparseArray
from sparsa.errors import OperandTypeError, ShapeError

_KNOWN = (SparseArray, Traced, np.ndarray)
_REDUCTIONS = {
    np.add: functions.sum,
    np.multiply: functions.prod,
    np.logical_or: functions.any,
    np.logical_and: functions.all,
    np.maximum: functions.max,
    np.minimum: functions.min,
    np.fmax: functions.nanmax,
    np.fmin: functions.nanmin,
}
_CONTRACTIONS = {"vecdot": "...i,...i->...", "vecmat": "...i,...ij->...j", "matvec": "...ij,...j->...i"}
"""Ufuncs, of which those whose first operand is a vector conjugate it."""


def _like(array: ArrayLike) -> ArrayLike:
    """Something with the array's dtype for NumPy's promotion rules."""
    return array.dtype if isinstance(array, SparseArray | Traced) else array


def _where(condition: ArrayLike, *choices: ArrayLike) -> Result:
    return functions.where(condition, *choices) if choices else functions.nonzero(condition)


def _clip(array: ArrayLike, a_min: ArrayLike = None, a_max: ArrayLike = None, out: Any = None, **limits: Any) -> Result:
    return functions.clip(array, **{"min": a_min, "max": a_max, **limits}, out=out)


def _vdot(left: ArrayLike, right: ArrayLike) -> Result:
    left, right = functions.conj(left), as_operand(right)
    if left.shape != right.shape:
        left, right = functions.ravel(left), functions.ravel(right)
    return functions.tensordot(left, right, left.ndim)


def _array_equal(left: ArrayLike, right: ArrayLike, equal_nan: bool = False) -> Result:
    left, right = as_operand(left), as_operand(right)
    if left.shape != right.shape:
        return False
    return ((left == right) | (np.isnan(left) & np.isnan(right)) if equal_nan else left == right).all()


def _vector_norm(array: ArrayLike, *, axis: int | None = None, keepdims: bool = False, ord: Any = 2) -> Result:
    return functions.norm(array, None if ord == 2 else ord, axis, keepdims)


def _average(array: ArrayLike, axis: int | None = None, weights: ArrayLike = None, *, keepdims: bool = False) -> Result:
    if weights is None:
        return functions.mean(array, axis, keepdims=keepdims)
    array, weights = as_operand(array), as_operand(weights)
    if weights.shape != array.shape:
        if axis is None or weights.shape != (array.shape[one_axis(axis, array.ndim)],):
            raise ShapeError(f"weights of shape {weights.shape} fit neither {array.shape} nor its axis {axis}")
        weights = functions.reshape(weights, (-1, *[1] * (array.ndim - 1 - one_axis(axis, array.ndim))))
        weights = at_least(array.ndim, weights)
    weights = functions.astype(weights, np.result_type(mean_dtype(array.dtype), weights.dtype), copy=False)
    total, weight = (functions.sum(x, axis, keepdims=keepdims) for x in (array * weights, weights))
    return total / weight


def _append(array: ArrayLike, values: ArrayLike, axis: int | None = None) -> Result:
    return functions.concatenate([array, values], axis)


def _at_least(rank: int, *arrays: ArrayLike) -> Result:
    raised = tuple(at_least(rank, array) for array in arrays)
    return raised[0] if len(raised) == 1 else raised


_BY_NAME: dict[str, Callable[..., Any]] = {
    **{name: function for name, function in vars(functions).items() if not name.startswith("_")},
    "append": _append,
    "average": _average,
    "atleast_1d": partial(_at_least, 1),
    "atleast_2d": partial(_at_least, 2),
    "broadcast_arrays": lambda *xs: tuple(
        functions.broadcast_to(x, np.broadcast_shapes(*map(np.shape, xs))) for x in xs
    ),
    "unstack": lambda array, axis=0: tuple(functions.moveaxis(array, axis, 0)),
    "fliplr": partial(functions.flip, axis=1),
    "flipud": partial(functions.flip, axis=0),
    "flatnonzero": lambda array: functions.nonzero(functions.ravel(array))[0],
    "isposinf": lambda array: array == np.inf,
    "isneginf": lambda array: array == -np.inf,
    "amin": functions.min,
    "amax": functions.max,
    "around": functions.round,
    "empty_like": functions.zeros_like,
    "asarray": lambda x, *args, **kwargs: x if isinstance(x, SparseArray) else np.asarray(x, *args, **kwargs),
    "where": _where,
    "clip": _clip,
    "array_equal": _array_equal,
    "vector_norm": _vector_norm,
    "allclose": lambda *args, **kwargs: functions.isclose(*args, **kwargs).all(),
    "argwhere": lambda array: np.stack(functions.nonzero(array), axis=1),
    "vdot": _vdot,
    "angle": lambda array, deg=False: np.arctan2(array.imag, array.real) * (180 / math.pi if deg else 1),
    "ptp": lambda array, axis=None, keepdims=False: elementwise(
        np.subtract, array.max(axis, keepdims=keepdims), array.min(axis, keepdims=keepdims)
    ),
    "matrix_transpose": lambda array: array.mT,
    "copy": lambda array, order="K": array.copy(),
    "shape": lambda array: array.shape,
    "ndim": lambda array: array.ndim,
    "size": lambda array, axis=None: math.prod(array.shape) if axis is None else array.shape[axis],
    "result_type": lambda *arrays: np.result_type(*map(_like, arrays)),
    "can_cast": lambda source, *args, **kwargs: np.can_cast(_like(source), *args, **kwargs),
    "iscomplexobj": lambda array: array.dtype.kind == "c",
    "isrealobj": lambda array: array.dtype.kind != "c",
}
_LINALG = ("norm", "vector_norm", "tensordot", "outer", "matmul", "matrix_power", "matrix_transpose")
FUNCTIONS = {getattr(np.linalg, name): _BY_NAME[name] for name in _LINALG}
FUNCTIONS |= {getattr(np, name): function for name, function in _BY_NAME.items() if name in vars(np)}


def is_implemented(name: str) -> bool:
    """Whether NumPy's function or ufunc of this name takes sparse arrays."""
    return name in _BY_NAME or isinstance(vars(np).get(name), np.ufunc)


def defer_ufunc(ufunc: np.ufunc, method: str, *inputs: ArrayLike, **kwargs: Any) -> Result:
    """Leaves a ufunc to an unknown operand. A container may have had its turn before it knew of our arrays."""
    container = container_among([*inputs, *kwargs.get("out", ())])
    return NotImplemented if container is None else container.__array_ufunc__(ufunc, method, *inputs, **kwargs)


def array_function(
    self: Sparse, function: Callable[..., Any], types: Iterable[type], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Result:
    for kind in types:
        if not issubclass(kind, _KNOWN):
            container = container_among([*args, *kwargs.values()])  # As in `defer_ufunc`.
            return NotImplemented if container is None else container.__array_function__(function, types, args, kwargs)
    if (own := FUNCTIONS.get(function)) is None:
        way_out = "call it outside the jitted function" if isinstance(self, Traced) else "call .todense() first"
        raise OperandTypeError(
            f"{function.__module__}.{function.__name__} is not supported for Sparsa's arrays; {way_out}"
        )
    return own(*args, **kwargs)


def array_ufunc(
    self: Sparse, ufunc: np.ufunc, method: str, *inputs: ArrayLike, out: Any = (None,), **kwargs: Any
) -> Result:
    for value in (*inputs, *out):
        if not isinstance(value, _KNOWN) and hasattr(value, "__array_ufunc__"):
            outputs = {"out": out} if any(x is not None for x in out) else {}
            return defer_ufunc(ufunc, method, *inputs, **outputs, **kwargs)
    if method == "accumulate":
        return deliver(accumulate(ufunc, *inputs, **kwargs), out[0])
    if method == "reduce" and ufunc in _REDUCTIONS:
        given = {name: value for name, value in kwargs.items() if name != "dtype" or value is not None}
        return _REDUCTIONS[ufunc](*inputs, **{"axis": 0, **given}, out=out[0])
    if method == "outer":
        left, right = map(as_operand, inputs)
        method, inputs = "__call__", (functions.reshape(left, left.shape + (1,) * right.ndim), right)
    dtype, where = kwargs.pop("dtype", None), kwargs.pop("where", True)
    if method != "__call__" or kwargs:
        what = f"{ufunc.__name__}.{method}" if method != "__call__" else f"the ufunc argument {next(iter(kwargs))!r}"
        raise OperandTypeError(f"{what} is not supported for Sparsa's arrays")
    if ufunc is np.matmul:
        return functions.matmul(*inputs, out=out[0], dtype=dtype)
    if ufunc.__name__ in _CONTRACTIONS:
        left = functions.conj(inputs[0]) if ufunc.__name__.startswith("vec") else inputs[0]
        return functions.einsum(_CONTRACTIONS[ufunc.__name__], left, inputs[1], out=out[0], dtype=dtype)
    if dtype is not None and np.dtype(dtype) != bool:
        inputs = tuple(
            x if np.isscalar(x) else functions.astype(x, dtype, copy=False, casting="same_kind") for x in inputs
        )
    result = elementwise(ufunc, *inputs)
    if where is not True:
        if ufunc.nout > 1 or as_operand(where).dtype != bool:
            raise OperandTypeError("where= takes a boolean mask, and a ufunc with one result")
        result = functions.where(where, result, result.dtype.type(0) if out[0] is None else out[0])
    if ufunc.nout > 1:
        return tuple(map(deliver, result, out if len(out) > 1 else out * ufunc.nout))
    return deliver(result, out[0])
