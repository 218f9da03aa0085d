"""Cuts a program out of a graph, for values that are needed before the rest of it can run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sparsa.graph.fusion import formed_whole
from sparsa.graph.nodes import Node, copied, in_order
from sparsa.graph.pushdown import push_selections


@dataclass(frozen=True, eq=False)
class Segment:
    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]
    """The nodes that were asked for, and then the temporaries that are worth keeping."""
    graph: tuple[Node, ...]
    """The outputs as the program computes them."""
    live: tuple[Node, ...]
    known: frozenset[Node]
    """The nodes that have their values after the program."""

    @cached_property
    def needed(self) -> frozenset[Node]:
        """All that the rest of the graph can still read."""
        return frozenset(_read_by(self.live, self.known))


def cut(roots: Sequence[Node], live: Sequence[Node], computed: Mapping[Node, Node]) -> Segment:
    """The program for `roots`. `computed` maps nodes to the inputs that hold their values by now.

    It also gives the temporaries that it forms anyway and that `live` nodes read, so none is computed twice.
    """
    known, outputs = frozenset(computed), tuple(roots)
    if live:
        copies = copied(roots, computed)
        push_selections([copies[root] for root in roots])
        whole = formed_whole([copies[root] for root in roots])
        formed = {node for node, copy in copies.items() if copy in whole and copy.operands}
        if kept := formed.difference(roots):
            outputs += tuple(node for node in _read_by(live, known | formed) if node in kept)
    copies = copied(outputs, computed)
    graph = tuple(copies[node] for node in outputs)
    push_selections(graph)
    parts = [part for node in graph for part in (node, node.fill) if part is not None]
    inputs = tuple(node for node in in_order(parts) if node.is_input)
    return Segment(inputs, outputs, graph, (*live, *roots), known.union(outputs))


def _read_by(readers: Iterable[Node], known: frozenset[Node]) -> list[Node]:
    """The nodes themselves and all that they are computed from, but not what the `known` ones were."""
    return in_order(readers, lambda node: (*(() if node in known else node.operands), *filter(None, [node.fill])))
