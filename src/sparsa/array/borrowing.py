"""Lets one operation read other libraries' arrays in place, where `as_operand` would copy them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsa.array.foreign import reader_for
from sparsa.array.ownership import Loan, detached
from sparsa.array.stored_array import StoredArray
from sparsa.array.traced import Traced

_native_types: set[type] = {np.ndarray, bool, int, float, str, type(None)}
"""Types that are never foreign and hold no arrays. Sparsa's own join them when they are first seen."""


def borrow(value: Any) -> Loan:
    """A foreign array as a `SparseArray` or an ndarray over its own memory. Anything else passes through."""
    read = reader_for(value)
    return Loan(value, ()) if read is None else read(value, None, None)


def _parts(argument: Any) -> Any:
    """The arrays that an argument may hold, such as the list that `concatenate` takes."""
    is_listing = type(argument) in (list, tuple) and argument and hasattr(argument[0], "shape")
    return argument if is_listing else (argument,)


def call_in_place(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls the function on borrowed arguments, and copies whatever its result would keep of them."""
    parts = [part for argument in (*args, *kwargs.values()) for part in _parts(argument)]
    _native_types.update(type(part) for part in parts if isinstance(part, StoredArray | Traced))
    loans = {id(part): borrow(part) for part in parts if reader_for(part) is not None}
    # A traced operation reads its operands after it has returned, so it needs copies.
    if not loans or any(isinstance(part, Traced) for part in parts):
        return function(*args, **kwargs)

    def lent(argument: Any) -> Any:
        if _parts(argument) is argument:
            return [loans[id(part)].array if id(part) in loans else part for part in argument]
        return loans[id(argument)].array if id(argument) in loans else argument

    result = function(*map(lent, args), **{name: x if name == "out" else lent(x) for name, x in kwargs.items()})
    memory = [buffer for loan in loans.values() for buffer in loan.memory]
    return result if result is kwargs.get("out") else detached(result, memory)


def reading_in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function with `call_in_place` for its foreign arguments."""
    are_native = _native_types.issuperset

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if are_native(map(type, args)) and (not kwargs or are_native(map(type, kwargs.values()))):
            return function(*args, **kwargs)
        return call_in_place(function, *args, **kwargs)

    return call
