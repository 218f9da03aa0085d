"""Lets one operation read other libraries' arrays in place, where `as_operand` would copy them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsa.array.foreign import reader_for
from sparsa.array.ownership import Loan, detached
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.trace import active
from sparsa.array.tracing.traced import Traced

_OWN = (SparseArray, Traced)
_native_types: set[type] = {np.ndarray, bool, int, float, str, type(None)}
"""Types that are never foreign and hold no arrays. Sparsa's own, which import this module, join when first seen."""


def borrow(value: object) -> Loan:
    """A foreign array as a `SparseArray` or an ndarray over its own memory. Anything else passes through."""
    read = reader_for(value)
    return Loan(value, ()) if read is None else read(value, None, None)


def _is_list_of_arrays(argument: Any) -> bool:
    return type(argument) in (list, tuple) and len(argument) > 0 and hasattr(argument[0], "shape")


def call_in_place(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls the function on borrowed arguments, and copies whatever its result would keep of them."""
    _native_types.update(type(argument) for argument in args if isinstance(argument, _OWN))
    if active.get() is not None:
        # A traced operation reads its operands after it has returned.
        return function(*args, **kwargs)
    memory: list[np.ndarray] = []

    def lent(argument: Any) -> Any:
        if type(argument) in _native_types:
            return argument
        if _is_list_of_arrays(argument):
            return type(argument)(map(lent, argument))
        loan = borrow(argument)
        memory.extend(loan.memory)
        return loan.array

    args, kwargs = tuple(map(lent, args)), {name: x if name == "out" else lent(x) for name, x in kwargs.items()}
    result = function(*args, **kwargs)
    return result if not memory or result is kwargs.get("out") else detached(result, memory)


def reading_in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function with `call_in_place` for its foreign arguments."""
    are_native = _native_types.issuperset

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if are_native(map(type, args)) and (not kwargs or are_native(map(type, kwargs.values()))):
            return function(*args, **kwargs)
        return call_in_place(function, *args, **kwargs)

    return call
