"""Records operations in place of running them.

A traced function runs in Python on every call, so it sees captured values as they are now. Nodes are
remembered by what made them, which makes a repeat one lookup an operation. Where what an operation does
depends on a value, as it does on a fill, the trace computes that value and goes on.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.execution import Describe, as_operand, compile_graph
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.traced import Replay, Traced
from sparsa.array.unoptimized import Fields, input_node, key_of
from sparsa.compiler.loading import compiling
from sparsa.configuration import chosen
from sparsa.errors import OperandTypeError
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node
from sparsa.graph.result_format import stores_zeros

if TYPE_CHECKING:
    from sparsa.graph.segments import Segment

_ndarray = np.ndarray

active: ContextVar[Trace | None] = ContextVar("sparsa_trace", default=None)


class Trace:
    """One run of a function. `known` outlives it."""

    def __init__(self, known: dict[Hashable, Any], tracer: type[Traced]) -> None:
        """`tracer` is the class of the values that the function sees, which has their operations."""
        self.known = known
        self.tracer = tracer
        self.is_open = True
        self.has_matrices = False
        self.inputs: dict[Node, Result] = {}
        self.observer: Callable[[Segment, Fields], None] | None = None
        """Is told of each program before it runs."""
        self.unwritten: dict[int, Traced] = {}
        """The tracers whose memory still lacks their value."""
        self.aliases: list[ref[Traced]] = []
        """The tracers that are views or have memory."""
        self._tracers: list[ref[Traced]] = []
        self._computed: dict[Node, Node] = {}
        self._seen: dict[int, Node] = {}
        self._numbers = itertools.count()

    def wrap(self, node: Node) -> Result:
        tracer = self.tracer()
        tracer._node = node
        tracer._trace = self
        self._tracers.append(ref(tracer))
        return tracer

    def input(self, array: np.ndarray | SparseArray) -> Node:
        """The node that reads the array when a program runs."""
        node = self._seen.get(id(array))
        if node is None or self.inputs.get(node) is not array:
            key = (next(self._numbers), key_of(array))
            node = self._seen[id(array)] = self.known.get(key) or self.known.setdefault(key, input_node(array))
            self.inputs[node] = array
            if isinstance(array, SparseArray) and node.fill is not None:
                self.inputs[node.fill] = array._fill
        return node

    def argument(self, array: ArrayLike) -> Result:
        """A tracer that stands for this very array."""
        tracer = self.wrap(self.input(as_operand(array)))
        tracer._memory, tracer._is_boxed = array, isinstance(array, _ndarray)
        self.aliases.append(ref(tracer))
        return tracer

    def lift(self, array: Operand) -> Result:
        """A new tracer with the array's present value."""
        return self.wrap(self.node_of(array))

    def view(self, base: Traced, value: Traced, replay: Replay) -> Result:
        view = self.wrap(value._node)
        view._base, view._replay, view._is_boxed = base, replay, True
        if base._is_exposed:
            view._memory, view._is_exposed = replay(base._memory), True
        self.aliases.append(ref(view))
        return view

    def has_other_tracers(self, known: Sequence[object]) -> bool:
        """Whether any tracer but those among `known` is still in use."""
        return not {id(None), *map(id, known)}.issuperset(map(id, map(ref.__call__, self._tracers)))

    def check(self, tracer: Traced) -> None:
        if tracer._trace is not self or not self.is_open:
            raise OperandTypeError("a traced value was used outside the call of its jitted function")

    def close(self) -> None:
        """A tracer that outlives the call keeps no other array alive."""
        self.is_open = False
        self.inputs.clear()
        self.unwritten.clear()

    def node_of(self, array: ArrayLike) -> Node:
        if isinstance(array, Traced):
            self.check(array)
            if not array._is_exposed:
                return array._node
            array = array._memory
        array = as_operand(array)
        # The kernel reads it later, and the function may write to its memory before then.
        return self.input(array.copy() if type(array) is _ndarray else array)

    def record(self, describe: Describe, parameters: Hashable, operands: Sequence[ArrayLike]) -> Result:
        key: tuple[Any, ...] = (describe, parameters)
        # `node_of`, written out for the common case: this is most of a jitted call's overhead.
        for array in operands:
            is_own = type(array) is self.tracer and array._trace is self and self.is_open and not array._is_exposed
            key += (array._node if is_own else self.node_of(array),)
        node: Node = self.known.get(key) or self.known.setdefault(key, describe(parameters, *_distinct(key[2:])))
        if node.fill is not None and any(map(_is_unknown_scalar, operands)):
            # An operation is described for the signs of its scalars.
            known = [np.asarray(self.value_of(x)) if _is_unknown_scalar(x) else x for x in operands]
            return self.record(describe, parameters, known)
        node = self._computed.get(node, node)
        tracer = self.wrap(node)
        # A fill that is an input may be zero too, since a complex scalar has no sign.
        if node.fill is not None and not (node.fill.is_input and self.inputs.get(node.fill, True)):
            self._compute_fill(tracer, node.fill)
        if self.has_matrices and node.is_sparse:
            tracer._is_matrix = any(isinstance(array, Traced) and array._is_matrix for array in operands)
        return tracer

    def _compute_fill(self, tracer: Traced, fill: Node) -> None:
        """Computes a tracer's fill value now, since later operations depend on whether it is zero."""
        (value,) = [self.inputs[fill]] if fill.is_input else self._run((fill,), ()).values()
        key = (tracer._node, self.input(np.asarray(value)) if value else None)
        tracer._node = self.known.get(key) or self.known.setdefault(key, replace(key[0], fill=key[1]))

    def value_of(self, array: Traced) -> Result:
        """Computes it now, and keeps what the other tracers can use of that work."""
        node = self.node_of(array)
        if node not in self.inputs:
            tracers = [tracer for reference in self._tracers if (tracer := reference()) is not None]
            self._tracers = list(map(ref, tracers))
            for output, value in self._run((node,), tuple([tracer._node for tracer in tracers])).items():
                self._computed[output] = self.input(as_operand(value))
            for tracer in tracers:
                tracer._node = self._computed.get(tracer._node, tracer._node)
            self._keep(self._last.needed)
        value = self.inputs[array._node if node in self._computed else node]
        return value if array._is_boxed or array._node.shape or type(value) is not _ndarray else value[()]

    def _keep(self, needed: frozenset[Node]) -> None:
        """Frees the arrays that nothing can read any more."""
        self._computed = {node: held for node, held in self._computed.items() if node in needed}
        holders = {part for held in self._computed.values() for part in (held, held.fill)}
        self.inputs = {node: array for node, array in self.inputs.items() if node in needed or node in holders}

    def values_of(self, tracers: Sequence[Traced]) -> list[Result]:
        """Computes them in one last program. Some may be inputs, or share their memory."""
        nodes = [tracer._node for tracer in tracers]
        roots = tuple({node: None for node in nodes if node not in self.inputs})
        values = self._run(roots, ()) if roots else {}
        return [values[node] if node in values else self.inputs[node] for node in nodes]

    def segment(self, roots: tuple[Node, ...], live: tuple[Node, ...]) -> Segment:
        key = (chosen.get(), roots, live, *self._computed.items())
        if (segment := self.known.get(key)) is None:
            with compiling:
                from sparsa.graph.segments import cut
            segment = self.known.setdefault(key, cut(roots, live, self._computed))
        return segment

    def fields_for(self, segment: Segment) -> Fields:
        fields = ()
        for node in segment.inputs:
            array = self.inputs[node]
            fields += (array,) if type(array) is _ndarray else array._fields
        return fields

    def _run(self, roots: tuple[Node, ...], live: tuple[Node, ...]) -> dict[Node, Result]:
        segment = self.segment(roots, live)
        self._last, fields = segment, self.fields_for(segment)
        if self.observer is not None:
            self.observer(segment, fields)
        if segment not in self.known:
            self.known[segment] = compile_graph(segment.inputs, segment.graph)
        results = self.known[segment](*fields)
        return dict(zip(segment.outputs, results if len(segment.outputs) > 1 else (results,)))


def _distinct(nodes: Sequence[Node]) -> Iterator[Node]:
    """Eager code does not see that two operands are one array, which decides whether a result can keep its blocks."""
    for number, node in enumerate(nodes):
        if node.is_sparse and node in nodes[:number] and stores_zeros(node.encoding, node.shape):
            loops = Loops()
            node = loops.finish(loops.stored(node), fill=node.fill)
        yield node


def _is_unknown_scalar(array: Operand) -> bool:
    return isinstance(array, Traced) and array._node.kind.encoding is None and not array._node.shape
