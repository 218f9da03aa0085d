"""`jit`: compiles all the array operations of a function as one program."""

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any, TypeGuard

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.execution import as_operand
from sparsa.array.foreign import is_matrix, is_scipy
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.containers import Boundary
from sparsa.array.tracing.reachability import Reach
from sparsa.array.tracing.trace import Trace, active
from sparsa.array.tracing.tracer import Tracer
from sparsa.array.tracing.writes import materialized
from sparsa.array.unoptimized import Fields
from sparsa.errors import OperandTypeError
from sparsa.graph.nodes import in_order

MOST_REMEMBERED = 1 << 14
"""Nodes and programs of one function."""

_PLAIN = frozenset((np.float64, float, int, bool, str, type(None)))
_DENSE = (np.ndarray, np.memmap)
_LEAVES = _PLAIN | {Tracer, np.ndarray, SparseArray}
"""The common ones, which skip the tests for containers."""


class _Call:
    """One call of a jitted function."""

    _foreign: Sequence[object] = ()
    """The objects among the arguments that are not traced into."""
    _reach: Reach | None = None

    def __init__(self, function: Callable[..., object], known: dict[Hashable, Any]) -> None:
        self._function, self._trace = function, Trace(known, Tracer)
        self._tracers: dict[int, Tracer] = {}
        """By the identity of the arrays that they stand for."""
        self._containers: list[object] = []
        """The arguments that are no arrays or numbers, as the function gets them."""

    @functools.cached_property
    def _boundary(self) -> Boundary:
        return Boundary(_LEAVES)

    def run(self, args: tuple[object, ...], kwargs: dict[str, object], finish: Callable[[object], object]) -> object:
        given, enter = (*args, *kwargs.values()), self._traced
        if not _LEAVES.issuperset(map(type, given)):
            leaves, enter = self._boundary.leaves(given), self._entered
            self._foreign = [leaf for leaf in leaves if type(leaf) not in _LEAVES and not is_scipy(leaf)]
        token = active.set(self._trace)
        try:
            result = self._function(*map(enter, args), **{name: enter(x) for name, x in kwargs.items()})
        except BaseException:
            # What was written before an error stays written.
            finish(None)
            raise
        else:
            return finish(result)
        finally:
            active.reset(token)
            self._trace.close()

    def _may_reach(self, value: object) -> bool:
        """Whether the function may also reach an argument by another name."""
        self._reach = self._reach or Reach([self._function, *self._foreign])
        return self._reach.may_hold(value)

    def _entered(self, argument: object) -> object:
        entered = self._boundary.enter(argument, self._traced, self._may_reach)
        if type(entered) not in _LEAVES:
            self._containers.append(entered)
        return entered

    def _traced(self, value: ArrayLike) -> object:
        if id(value) in self._tracers:
            return self._tracers[id(value)]
        if type(value) is SparseArray:
            tracer = self._trace.argument(value)
        elif type(value) in _DENSE and value.dtype.kind not in "OSUMm":
            tracer = self._trace.argument(value)
            tracer._is_exposed = self._may_reach(value)
        elif type(value) not in _PLAIN and is_scipy(value):
            tracer = self._trace.argument(as_operand(value))
            tracer._is_matrix = is_matrix(value)
            self._trace.has_matrices |= tracer._is_matrix
        else:
            return value
        self._tracers[id(value)] = tracer
        return tracer

    def finish(self, result: Result) -> object:
        """Puts arrays in place of the tracers: in the result, and wherever else the function has stored one."""
        self._tracers.clear()
        parts = result if type(result) is tuple else (result,)
        is_plain = not self._containers and all(map(self._is_own, parts))
        if not is_plain or self._trace.has_other_tracers(parts):
            return self._finish_everywhere(result)
        arrays = materialized(self._trace, parts)
        return tuple(arrays) if type(result) is tuple else arrays[0]

    def _finish_everywhere(self, result: object) -> object:
        values = [result, *self._containers]
        leaves = self._boundary.leaves(values)
        objects, stored = [leaf for leaf in leaves if type(leaf) not in _LEAVES], []
        if self._trace.has_other_tracers(leaves):
            reach = Reach([*objects, self._function])
            if any(map(self._is_own, reach.arrays)):
                variables = reach.variables(self._boundary.has_entered)
                stored = [(value, store) for value, store in variables if isinstance(value, Tracer | tuple)]
                values += [value for value, _ in stored]
                leaves = self._boundary.leaves(values)
        tracers = list(filter(self._is_own, leaves))
        arrays = dict(zip(map(id, tracers), materialized(self._trace, tracers)))
        finished = self._boundary.leave(values, lambda leaf: arrays.get(id(leaf), leaf))
        for (value, store), array in zip(stored, finished[len(values) - len(stored) :]):
            if array is not value:
                store(array)
        for value in objects:
            if any(map(self._is_own, Reach([value]).arrays)):
                raise OperandTypeError(
                    f"a traced value cannot leave a jitted function in a {type(value).__name__}; "
                    "use a tuple, a list, a dict, or an object with ordinary attributes"
                )
        return finished[0]

    def _is_own(self, value: object) -> TypeGuard[Tracer]:
        return type(value) is Tracer and value._trace is self._trace

    def explain(self, args: tuple[object, ...], kwargs: dict[str, object]) -> str:
        """Runs the function and leaves its result uncomputed. Describes the programs that ran, and the last one."""
        from sparsa.array.optimizer.explaining import explained
        from sparsa.graph.segments import Segment

        texts = []

        def observe(segment: Segment, fields: Fields) -> None:
            if any(node.ndim for node in in_order(segment.graph)):
                texts.append(explained(segment.inputs, segment.graph, fields))

        def finish(result: object) -> None:
            trace, tracers = self._trace, filter(self._is_own, self._boundary.leaves([result, *self._containers]))
            roots = {x._node: None for x in (*tracers, *trace.unwritten.values()) if not x._node.is_input}
            last = trace.segment(tuple(roots), ())
            texts.append(explained(last.inputs, last.graph, trace.fields_for(last)))
            trace.observer = None
            trace.unwritten.clear()
            self.finish(None)

        self._trace.observer = observe
        self.run(args, kwargs, finish)
        return "\n\n".join(texts)


class Jitted:
    """A function under `jit`."""

    def __init__(self, function: Callable[..., object]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._known: dict[Hashable, Any] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[object, ...]:
        """By name where the name leads here, as for a plain function."""
        name, module = getattr(self, "__qualname__", ""), self.__module__
        is_named = module != "__main__" and getattr(sys.modules.get(module), name, None) is self
        return name if is_named else (Jitted, (self._function,))

    def _call(self) -> _Call:
        if len(self._known) > MOST_REMEMBERED:
            self._known = {}
        return _Call(self._function, self._known)

    def __call__(self, *args: object, **kwargs: object) -> Result:
        if active.get() is not None:
            return self._function(*args, **kwargs)
        call = self._call()
        return call.run(args, kwargs, call.finish)

    def explain(self, *args: object, **kwargs: object) -> str:
        """What a call with these arguments would run: each step after fusion, any conversions, and the loops.

        The function runs on copies of its NumPy arguments, and only as far as it needs values to go on.
        """

        def copied(value: object) -> object:
            return value.copy() if isinstance(value, np.ndarray) else value

        return self._call().explain(*Boundary(_LEAVES).enter((args, kwargs), copied, lambda container: False))


def jit(function: Callable[..., object]) -> Jitted:
    """Compiles the array operations of a function as one fused program.

    Sparse and NumPy arrays among the arguments are traced. The function's Python code still runs on
    every call, so other arguments and captured values are always current.
    """
    if not callable(function):
        raise OperandTypeError(f"jit takes a function, not {type(function).__name__}")
    return Jitted(function)
