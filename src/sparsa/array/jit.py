"""`jit`: compiles all the array operations of a function as one program."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any

import numpy as np

from sparsa.array.containers import Boundary
from sparsa.array.execution import as_operand
from sparsa.array.foreign import is_matrix, is_scipy
from sparsa.array.graph import in_order
from sparsa.array.reachability import reachable_arrays
from sparsa.array.runners import planned
from sparsa.array.segments import Segment
from sparsa.array.sparse_array import SparseArray
from sparsa.array.stored_array import StoredArray
from sparsa.array.traced import Traced
from sparsa.array.tracer import Tracer
from sparsa.array.tracing import Trace, active
from sparsa.array.writes import materialized
from sparsa.configuration import current
from sparsa.errors import OperandTypeError

MOST_REMEMBERED = 1 << 14
"""Nodes and programs of one function."""

_PLAIN = frozenset((np.float64, float, int, bool, str, type(None)))
_LEAVES = _PLAIN | {Tracer, np.ndarray, SparseArray}
"""The common ones, which skip the tests for containers."""


Finish = Callable[[Any, list[Any]], Any]
"""Takes what the function returned, and its arguments."""


class _Call:
    """One call of a jitted function."""

    def __init__(self, known: dict[Hashable, Any]) -> None:
        self.trace, self._boundary = Trace(known), Boundary(_LEAVES)
        self._dense: list[Tracer] = []
        self._foreign: list[Any] = []

    def run(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], finish: Finish) -> Any:
        enter = self._boundary.enter
        given = [enter(value, self._traced) for value in args]
        named = {name: enter(value, self._traced) for name, value in kwargs.items()}
        self._mark_exposed(function)
        token = active.set(self.trace)
        try:
            result = function(*given, **named)
        except Exception:
            # What was written before an error stays written.
            finish(None, [*given, *named.values()])
            raise
        else:
            return finish(result, [*given, *named.values()])
        finally:
            active.reset(token)
            self.trace.close()

    def _traced(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if type(value) in (np.ndarray, np.memmap) and value.dtype.kind not in "OSUMm":
            self._dense.append(self.trace.argument(value))
            return self._dense[-1]
        if isinstance(value, StoredArray):
            return self.trace.argument(value)
        if is_scipy(value):
            tracer = self.trace.argument(as_operand(value))
            tracer._is_matrix = is_matrix(value)
            self.trace.has_matrices |= tracer._is_matrix
            return tracer
        self._foreign.append(value)
        return value

    def _mark_exposed(self, function: Callable[..., Any]) -> None:
        """An argument that the function may also reach by another name is read and written at once."""
        if self._dense:
            arrays, is_complete = reachable_arrays([function, *self._foreign])
            others = [array for array in arrays if isinstance(array, np.ndarray)]
            for tracer in self._dense if others or not is_complete else ():
                tracer._is_exposed = not is_complete or any(np.may_share_memory(tracer._memory, x) for x in others)

    def finish(self, result: Any, arguments: list[Any]) -> Any:
        """The result with arrays in place of its tracers, as the arguments' containers then have too."""
        values = [result, *(value for value in arguments if type(value) not in _LEAVES)]
        leaves = values if len(values) == 1 and type(result) is Tracer else self._boundary.leaves(values)
        for leaf in leaves:
            if type(leaf) is Tracer:
                self.trace.check(leaf)
            elif type(leaf) not in _LEAVES:
                self._check_holds_no_tracer(leaf)
        tracers = [leaf for leaf in leaves if type(leaf) is Tracer]
        arrays = dict(zip(map(id, tracers), materialized(self.trace, tracers)))
        if type(result) is Tracer and len(values) == 1:
            return arrays[id(result)]
        return self._boundary.leave(values, lambda leaf: arrays.get(id(leaf), leaf))[0]

    def programs(self, result: Any, arguments: list[Any]) -> list[Segment]:
        """In place of `finish`: the programs that have run, and the one that would end the call."""
        tracers = [leaf for leaf in self._boundary.leaves([result, *arguments]) if type(leaf) is Tracer]
        roots = {x._node: None for x in (*tracers, *self.trace.unwritten.values()) if x._node.op != "input"}
        earlier = [x for x in self.trace.segments if any(node.ndim for node in in_order(x.graph))]
        return [*earlier, self.trace.segment(tuple(roots), ())]

    def _check_holds_no_tracer(self, value: Any) -> None:
        arrays, _ = reachable_arrays([value])
        if any(isinstance(array, Traced) and array._trace is self.trace for array in arrays):
            raise OperandTypeError(
                f"a traced value cannot leave a jitted function in a {type(value).__name__}; "
                "use a tuple, list, dict, SimpleNamespace or dataclass"
            )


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

    def _call(self) -> _Call:
        if len(self._known) > MOST_REMEMBERED:
            self._known = {}
        return _Call(self._known)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if active.get() is not None:
            return self._function(*args, **kwargs)
        call = self._call()
        return call.run(self._function, args, kwargs, call.finish)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What a call with these arguments would run: each step after fusion, any conversions, and the loops.

        The function runs on copies of its NumPy arguments, and only as far as it needs values to go on.
        """
        from sparsa.array.explaining import explain

        def copied(value: Any) -> Any:
            return value.copy() if isinstance(value, np.ndarray) else value

        call = self._call()
        args, kwargs = Boundary(_LEAVES).enter((args, kwargs), copied)
        segments = call.run(self._function, args, kwargs, call.programs)
        return "\n\n".join(explain(planned(x.inputs, x.graph)[0], current()) for x in segments)


def jit(function: Callable[..., Any]) -> Jitted:
    """Compiles the array operations of a function as one fused program.

    Sparse and NumPy arrays among the arguments are traced. The function's Python code still runs on
    every call, so other arguments and captured values are always current.
    """
    if not callable(function):
        raise OperandTypeError(f"jit takes a function, not {type(function).__name__}")
    return Jitted(function)
