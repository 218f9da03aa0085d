"""Records operations in place of running them.

A traced function runs in Python on every call, so it sees captured values as they are now. Nodes are
remembered by what made them, which makes a repeat one lookup an operation.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar

import numpy as np

from sparsa.array import expressions as ex
from sparsa.array.execution import Describe, Traced, as_operand, fields_of, input_node, key_of, with_fills
from sparsa.array.expressions import Expression
from sparsa.array.graph import Node
from sparsa.array.runners import runner_for
from sparsa.errors import OperandTypeError

_new = object.__new__

active: ContextVar[Trace | None] = ContextVar("sparsa_trace", default=None)


class Trace:
    """One run of a function. `known` outlives it."""

    tracer: ClassVar[type[Traced]]
    """`Tracer`, which the operations that it is made of cannot import."""

    def __init__(self, known: dict[Hashable, Any]) -> None:
        self.known = known
        self.inputs: dict[Node, Any] = {}
        self.is_open = True
        self._seen: dict[int, Node] = {}

    def _wrap(self, node: Node) -> Any:
        tracer = _new(self.tracer)
        tracer._node = node
        tracer._trace = self
        return tracer

    def _input(self, array: Any) -> Node:
        node = self._seen.get(id(array))
        if node is None:
            key = (len(self.inputs), key_of(array))
            node = self._seen[id(array)] = self.known.get(key) or self.known.setdefault(key, input_node(array))
            self.inputs[node] = array
        return node

    def argument(self, array: Any) -> Any:
        return self._wrap(self._input(as_operand(array)))

    def node_of(self, array: Any) -> Node:
        if isinstance(array, Traced):
            if array._trace is not self or not self.is_open:
                raise OperandTypeError("a traced value was used outside the call of its jitted function")
            return array._node
        array = as_operand(array)
        # The kernel reads it later, and the function may write to it before then.
        is_exposed = type(array) is np.ndarray and array.flags.writeable
        return self._input(array.copy() if is_exposed else array)

    def value_of(self, array: Traced) -> Any:
        node = self.node_of(array)
        if node in self.inputs:
            return self.inputs[node]
        fields = [field for given in self.inputs.values() for field in fields_of(given)]
        return runner_for(with_fills(list(self.inputs)), [node])(*fields)

    def lift(self, array: Any) -> Any:
        return self._wrap(self.node_of(array))

    def record(self, describe: Describe, parameters: Hashable, operands: Sequence[Any]) -> Any:
        key = (describe, parameters)
        # `node_of` and `_wrap`, written out for the common case: this is most of a jitted call's overhead.
        for array in operands:
            is_own = type(array) is self.tracer and array._trace is self and self.is_open
            key += (array._node if is_own else self.node_of(array),)
        tracer = _new(self.tracer)
        tracer._node = self.known.get(key) or self.known.setdefault(key, describe(parameters, *key[2:]))
        tracer._trace = self
        return tracer


def scalar_function(function: Callable[..., Any], *arguments: Expression) -> Expression:
    """The expression that a function of scalars computes. Numbers in it become literals."""
    trace = Trace({})
    tracers = [trace.argument(np.ones((), argument[1])) for argument in arguments]
    given = {tracer._node: argument for tracer, argument in zip(tracers, arguments)}
    for node in given:
        node.sign = None

    def expression_of(node: Node) -> Expression:
        if node.ndim or node.op not in ("input", "nest"):
            raise OperandTypeError("a semiring's functions must be made of ufuncs on scalars")
        if node.op == "input":
            return given.get(node) or ex.literal(trace.inputs[node], node.dtype)
        return ex.rewrite(node.detail.body, lambda x: expression_of(node.operands[x[2]]) if x[0] == "operand" else x)

    return expression_of(trace.node_of(function(*tracers)))
