"""Writes into NumPy arrays under `jit`.

A write to an array that has no other alias only changes its tracer's node, so it fuses, and reaches an argument's
memory when the call ends. Any other write is made at once, by NumPy, and the aliases read that memory from then on.
"""

from collections import Counter
from collections.abc import Sequence
from weakref import ref

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.execution import as_operand
from sparsa.array.tracing.trace import Trace
from sparsa.array.tracing.traced import Traced, concrete


def assign(target: Traced, value: ArrayLike) -> None:
    """`target[...] = value`, for a dense value of the same shape."""
    trace: Trace = target._trace
    trace.check(target)
    if target._base is not None or target._is_exposed or _aliases(trace, target, target._memory):
        store(trace, target, ..., value)
        return
    target._node = trace.node_of(value.astype(target.dtype, copy=False))
    if target._memory is not None:
        trace.unwritten[id(target)] = target


def store(trace: Trace, target: ArrayLike, key: ArrayLike, value: ArrayLike) -> None:
    """`target[key] = value` now. Any of them may be traced."""
    key, value = tuple(map(concrete, key)) if type(key) is tuple else concrete(key), concrete(value)
    memory = _memory_of(target) if isinstance(target, Traced) else target
    affected = _aliases(trace, None, memory)
    for alias in affected:
        _memory_of(alias)
    _write(trace, memory, key, value)
    for alias in affected:
        alias._node = trace.input(as_operand(alias._memory))


def _root(tracer: Traced) -> Traced:
    while tracer._base is not None:
        tracer = tracer._base
    return tracer


def _overlap(first: ArrayLike, second: ArrayLike) -> bool:
    return isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and np.may_share_memory(first, second)


def _aliases(trace: Trace, owner: Traced | None, memory: np.ndarray | None) -> list[Traced]:
    """The other live tracers that are views of `owner`, or that may lie in `memory`."""
    tracers = [tracer for reference in trace.aliases if (tracer := reference()) is not None]
    trace.aliases = list(map(ref, tracers))
    return [
        tracer
        for tracer in tracers
        if tracer is not owner
        and (_root(tracer) is owner or _overlap(_root(tracer)._memory, memory) or _overlap(tracer._memory, memory))
    ]


def _memory_of(tracer: Traced) -> np.ndarray:
    """The ndarray that the tracer stands for, made and brought up to date if need be."""
    trace: Trace = tracer._trace
    if tracer._memory is not None:
        if trace.unwritten.pop(id(tracer), None) is not None:
            _write(trace, tracer._memory, ..., concrete(tracer))
    elif tracer._base is not None:
        tracer._memory = tracer._replay(_memory_of(tracer._base))
    else:
        tracer._memory = concrete(tracer).copy()
        trace.aliases.append(ref(tracer))
    return tracer._memory


def _write(trace: Trace, memory: np.ndarray, key: ArrayLike, value: ArrayLike) -> None:
    """`memory[key] = value`. Recorded operations that have not run yet get a copy of what they would have read."""
    trace.inputs.update({node: array.copy() for node, array in trace.inputs.items() if _overlap(array, memory)})
    memory[key] = value


def materialized(trace: Trace, tracers: Sequence[Traced]) -> list[Result]:
    """Ends a trace: makes its last writes, and gives the arrays that the tracers stand for.

    They share memory where the undecorated function's would, and nowhere else.
    """
    missing = {id(owner): owner for owner in _owners(tracers) if owner._memory is None} | trace.unwritten
    values = _unshared(trace, trace.values_of(list(missing.values())))
    for tracer, value in zip(missing.values(), values):
        if tracer._memory is not None:
            tracer._memory[...] = value
        elif tracer._node.kind.encoding is not None or tracer._node.shape:
            tracer._memory = value
        else:
            tracer._memory = np.asarray(value) if tracer._is_boxed else value[()]
    trace.unwritten.clear()
    return list(map(_memory_of, tracers))


def _owners(tracers: Sequence[Traced]) -> Sequence[Traced]:
    """What to compute for each. A view that shares its base with nobody is its own, which may skip most of the base."""
    if all([tracer._base is None for tracer in tracers]):
        return tracers
    roots = list(map(_root, tracers))
    users = Counter(map(id, roots))
    return [root if root._memory is not None or users[id(root)] > 1 else own for own, root in zip(tracers, roots)]


def _unshared(trace: Trace, values: list[Result]) -> list[Result]:
    """The values, each in its own memory. A program may give equal values one buffer, or an input's."""
    taken = set(map(id, trace.inputs.values()))
    for number, value in enumerate(values):
        is_dense = isinstance(value, np.ndarray)
        buffer = value.__array_interface__["data"][0] if is_dense and len(values) > 1 else id(value)
        if id(value) in taken or buffer in taken or (is_dense and not value.flags.writeable):
            values[number] = value.copy()
        taken.add(buffer)
    return values
