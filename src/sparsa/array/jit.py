"""`jit`: compiles all the array operations of a function as one program."""

from __future__ import annotations

import copy
import dataclasses
import functools
import importlib
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, NoReturn

import numpy as np

from sparsa.array import conversion
from sparsa.array.execution import Traced, fields_of, with_fills
from sparsa.array.foreign import is_scipy
from sparsa.array.graph import Node
from sparsa.array.methods import ArrayMethods
from sparsa.array.runners import planned, runner_for
from sparsa.array.stored_array import StoredArray
from sparsa.array.tracing import Trace, active
from sparsa.configuration import chosen, current
from sparsa.errors import OperandTypeError

MOST_REMEMBERED = 1 << 14
"""Nodes and programs of one function."""


class Tracer(ArrayMethods, Traced):
    """An array or scalar inside a jitted function. Its shape and dtype are known; its values are not."""

    __slots__ = ()

    shape = property(lambda self: self._node.shape, doc="The extent of each dimension.")
    ndim = property(lambda self: len(self._node.shape), doc="The number of dimensions.")
    dtype = property(lambda self: self._node.kind.dtype, doc="The type of the values.")
    nnz = property(conversion.count_entries, doc="The number of stored entries, as a traced scalar.")

    @property
    def _encoding(self) -> Any:
        if self._node.kind.encoding is None:
            raise AttributeError("this traced value stands for a NumPy array, which has no sparse structure")
        return self._node.kind.encoding

    @property
    def fill_value(self) -> Any:
        """The value of the entries that are not stored."""
        return self.dtype.type(0) if self._node.fill is None else self._trace._wrap(self._node.fill)

    def copy(self) -> Tracer:
        """The array itself: traced values never change."""
        return self

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OperandTypeError(
            "the value of a traced array is not known inside a jitted function, so Python cannot branch on it or "
            "convert it; use np.where, or return the value and decide outside"
        )

    __bool__ = __int__ = __float__ = __complex__ = __index__ = __array__ = item = _refuse

    def __repr__(self) -> str:
        kind = "dense" if self._node.kind.encoding is None else self.format
        return f"<traced shape={self.shape} dtype={self.dtype} format={kind!r}>"


Trace.tracer = Tracer
_LEAVES = frozenset((Tracer, np.ndarray, np.float64, float, int))
"""The common ones, which skip the tests for containers."""


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies the function to the leaves of nested tuples, lists, dicts and dataclasses."""
    kind: Any = type(value)
    if kind in _LEAVES:
        return function(value)
    if kind is tuple or kind is list:
        return kind([_mapped(function, item) for item in value])
    if kind is dict:
        return {name: _mapped(function, item) for name, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return kind._make(_mapped(function, item) for item in value)
    if hasattr(kind, "__dataclass_fields__"):
        result = copy.copy(value)
        for field in dataclasses.fields(kind):
            object.__setattr__(result, field.name, _mapped(function, getattr(value, field.name)))
        return result
    return function(value)


class Jitted:
    """A function under `jit`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._known: dict[Hashable, Any] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """By name where the name leads here, as for a plain function."""
        name, module = getattr(self, "__qualname__", ""), self.__module__
        is_named = module != "__main__" and getattr(importlib.import_module(module), name, None) is self
        return name if is_named else (Jitted, (self._function,))

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Trace, Any, tuple[Node, ...]]:
        """Also gives what the function returned, and the nodes in that which need computing."""
        if len(self._known) > MOST_REMEMBERED:
            self._known = {}
        trace, outputs = Trace(self._known), {}

        def enter(value: Any) -> Any:
            if type(value) is np.ndarray:
                return trace.argument(value) if value.dtype.kind not in "OSUMm" else value
            return trace.argument(value) if isinstance(value, StoredArray) or is_scipy(value) else value

        def collect(value: Any) -> None:
            if type(value) is Tracer and trace.node_of(value) not in trace.inputs:
                outputs[value._node] = None

        token = active.set(trace)
        try:
            result = self._function(*_mapped(enter, args), **(kwargs and _mapped(enter, kwargs)))
            _mapped(collect, result)
        finally:
            active.reset(token)
            trace.is_open = False
        return trace, result, tuple(outputs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if active.get() is not None:
            return self._function(*args, **kwargs)
        trace, result, outputs = self._trace(args, kwargs)
        arrays = trace.inputs
        if outputs:
            key = (chosen.get(), tuple(arrays), outputs)
            runner = trace.known.get(key) or trace.known.setdefault(key, runner_for(with_fills(list(arrays)), outputs))
            computed = runner(*[field for array in arrays.values() for field in fields_of(array)])
            arrays.update(zip(outputs, computed if len(outputs) > 1 else (computed,)))
        return _mapped(lambda value: arrays[value._node] if type(value) is Tracer else value, result)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What a call with these arguments would run: each step after fusion, any conversions, and the loops."""
        from sparsa.array.explaining import explain

        trace, _, outputs = self._trace(args, kwargs)
        return explain(planned(with_fills(list(trace.inputs)), outputs)[0], current())


def jit(function: Callable[..., Any]) -> Jitted:
    """Compiles the array operations of a function as one fused program.

    Sparse and NumPy arrays among the arguments are traced. The function's Python code still runs on
    every call, so other arguments and captured values are always current.
    """
    if not callable(function):
        raise OperandTypeError(f"jit takes a function, not {type(function).__name__}")
    return Jitted(function)
