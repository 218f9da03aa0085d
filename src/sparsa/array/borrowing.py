"""Lets one operation read other libraries' arrays in place, where `as_operand` would copy them."""

import functools
from collections.abc import Callable

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.foreign import reader_for
from sparsa.array.ownership import Loan, detached
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.trace import active

_NATIVE_TYPES = frozenset((SparseArray, np.ndarray, bool, int, float, str, type(None)))
"""Types that are never foreign and hold no arrays."""


def borrow(value: object) -> Loan:
    """A foreign array as a `SparseArray` or an ndarray over its own memory. Anything else passes through."""
    read = reader_for(value)
    return Loan(value, ()) if read is None else read(value, None, None)


def _is_list_of_arrays(argument: ArrayLike) -> bool:
    return type(argument) in (list, tuple) and len(argument) > 0 and hasattr(argument[0], "shape")


def call_in_place(function: Callable[..., Result], *args: ArrayLike, **kwargs: ArrayLike) -> Result:
    """Calls the function on borrowed arguments, and copies whatever its result would keep of them."""
    if active.get() is not None:
        # A traced operation reads its operands after it has returned.
        return function(*args, **kwargs)
    memory: list[np.ndarray] = []

    def lent(argument: ArrayLike) -> ArrayLike:
        if type(argument) in _NATIVE_TYPES:
            return argument
        if _is_list_of_arrays(argument):
            return type(argument)(map(lent, argument))
        loan = borrow(argument)
        memory.extend(loan.memory)
        return loan.array

    args, kwargs = tuple(map(lent, args)), {name: x if name == "out" else lent(x) for name, x in kwargs.items()}
    result = function(*args, **kwargs)
    return result if not memory or result is kwargs.get("out") else detached(result, memory)


def reading_in_place(function: Callable[..., Result]) -> Callable[..., Result]:
    """The function with `call_in_place` for its foreign arguments."""
    are_native = _NATIVE_TYPES.issuperset

    @functools.wraps(function)
    def call(*args: ArrayLike, **kwargs: ArrayLike) -> Result:
        if are_native(map(type, args)) and (not kwargs or are_native(map(type, kwargs.values()))):
            return function(*args, **kwargs)
        return call_in_place(function, *args, **kwargs)

    return call
