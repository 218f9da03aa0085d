"""Lets NumPy's own ufuncs and functions take sparse and traced arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsa.array import contraction, creation, elementwise, entries, indexing, reductions, shaping
from sparsa.array.arguments import deliver
from sparsa.array.execution import Traced, as_operand
from sparsa.array.stored_array import StoredArray
from sparsa.errors import OperandTypeError

_KNOWN = (StoredArray, Traced, np.ndarray)
_REDUCTIONS = {
    **{
        np.add: reductions.sum,
        np.multiply: reductions.prod,
        np.logical_or: reductions.any,
        np.logical_and: reductions.all,
    },
    **{np.maximum: reductions.max, np.minimum: reductions.min, np.fmax: reductions.nanmax, np.fmin: reductions.nanmin},
}


def _like(array: Any) -> Any:
    """Something with the array's dtype for NumPy's promotion rules."""
    return array.dtype if isinstance(array, StoredArray | Traced) else array


def _where(condition: Any, *choices: Any) -> Any:
    return elementwise.where(condition, *choices) if choices else entries.nonzero(condition)


def _clip(array: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **limits: Any) -> Any:
    return elementwise.clip(array, **{"min": a_min, "max": a_max, **limits}, out=out)


def _array_equal(left: Any, right: Any, equal_nan: bool = False) -> Any:
    left, right = as_operand(left), as_operand(right)
    if left.shape != right.shape:
        return False
    return ((left == right) | (np.isnan(left) & np.isnan(right)) if equal_nan else left == right).all()


def _vector_norm(array: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    return reductions.norm(array, None if ord == 2 else ord, axis, keepdims)


_SAME_NAMES = {
    reductions: """
        sum prod mean var std min max argmin argmax any all count_nonzero norm
        nansum nanprod nanmean nanvar nanstd nanmin nanmax nanargmin nanargmax
    """,
    contraction: "einsum tensordot dot inner outer kron",
    elementwise: "astype real imag round nan_to_num isclose",
    shaping: """
        transpose moveaxis swapaxes reshape ravel expand_dims squeeze broadcast_to concatenate stack vstack hstack
        tril triu
    """,
    indexing: "take flip diagonal trace",
    entries: "nonzero",
    creation: "zeros_like ones_like full_like",
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(module, name) for module, names in _SAME_NAMES.items() for name in names.split()},
    "amin": reductions.min,
    "amax": reductions.max,
    "around": elementwise.round,
    "empty_like": creation.zeros_like,
    "asarray": lambda x, *args, **kwargs: x if isinstance(x, StoredArray) else np.asarray(x, *args, **kwargs),
    "where": _where,
    "clip": _clip,
    "array_equal": _array_equal,
    "vector_norm": _vector_norm,
    "allclose": lambda *args, **kwargs: elementwise.isclose(*args, **kwargs).all(),
    "argwhere": lambda array: np.stack(entries.nonzero(array), axis=1),
    "vdot": lambda left, right: contraction.dot(elementwise.conj(shaping.ravel(left)), shaping.ravel(right)),
    "angle": lambda array, deg=False: np.arctan2(array.imag, array.real) * (180 / math.pi if deg else 1),
    "ptp": lambda array, axis=None, keepdims=False: (
        array.max(axis, keepdims=keepdims) - array.min(axis, keepdims=keepdims)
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
"""By the name of NumPy's function."""
_MODULES = ("numpy", "numpy.linalg")
_LINALG = ("norm", "vector_norm", "tensordot", "outer", "matrix_transpose")


def array_function(self: Any, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not all(issubclass(kind, _KNOWN) for kind in types):
        return NotImplemented
    name, module = function.__name__, function.__module__
    if name not in FUNCTIONS or module not in _MODULES or (module == "numpy.linalg" and name not in _LINALG):
        way_out = "call it outside the jitted function" if isinstance(self, Traced) else "call .todense() first"
        raise OperandTypeError(f"{module}.{name} is not supported for Sparsa's arrays; {way_out}")
    return FUNCTIONS[name](*args, **kwargs)


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (None,), **kwargs: Any) -> Any:
    if any(hasattr(value, "__array_ufunc__") and not isinstance(value, _KNOWN) for value in (*inputs, *out)):
        return NotImplemented
    if method == "reduce" and ufunc in _REDUCTIONS:
        given = {name: value for name, value in kwargs.items() if name != "dtype" or value is not None}
        return _REDUCTIONS[ufunc](*inputs, **{"axis": 0, **given}, out=out[0])
    if method == "outer":
        left, right = map(as_operand, inputs)
        method, inputs = "__call__", (shaping.reshape(left, left.shape + (1,) * right.ndim), right)
    dtype = kwargs.pop("dtype", None)
    if method != "__call__" or kwargs:
        what = f"{ufunc.__name__}.{method}" if method != "__call__" else f"the ufunc argument {next(iter(kwargs))!r}"
        raise OperandTypeError(f"{what} is not supported for Sparsa's arrays")
    if ufunc is np.matmul:
        return contraction.matmul(*inputs, out=out[0], dtype=dtype)
    if dtype is not None and np.dtype(dtype) != bool:
        inputs = tuple(
            x if np.isscalar(x) else elementwise.astype(x, dtype, copy=False, casting="same_kind") for x in inputs
        )
    return deliver(elementwise.elementwise(ufunc, *inputs), out[0])
