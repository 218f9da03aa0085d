"""Runs a chain of nests a block of rows at a time, so that its sparse temporaries stay small.

    S = A * (Q @ K.T);  E = exp(S - max(S, j));  Y = E / sum(E, j) @ V    =>    Y = by_rows(A, Q, K, V)

A nest joins the chain if row i of its result needs only row i of what the chain made before it.
"""

from collections.abc import Sequence

from sparsa.graph import expressions as ex
from sparsa.graph.nodes import Node, Readers, readers_in
from sparsa.graph.operations import IndexNest, Input, Subscripts, loops_in
from sparsa.graph.program import ByRows, program_of


def tile(roots: Sequence[Node]) -> None:
    """Replaces each chain that has a sparse temporary by one step, in place."""
    readers = readers_in(roots)
    taken: set[Node] = set()
    for last in reversed(readers):
        if last in taken or last.kind.encoding is not None or not _goes_by_rows(last):
            continue
        chain = _chain(last, readers)
        if any(node.is_sparse for node in chain):
            taken.update(chain)
            _outline(last, chain)


def _row_dims(nest: IndexNest, subscripts: Subscripts) -> list[int]:
    return [dim for dim, loop in enumerate(subscripts) if loop == nest.result[0]]


def _has_rows(node: Node) -> bool:
    """Whether a range of rows is a range of each buffer."""
    encoding = node.kind.encoding
    if encoding is None:
        return True
    is_plain = encoding.is_contiguous and not encoding.is_blocked and not encoding.is_padded
    return is_plain and node.kind.is_canonical and encoding.levels[0].type.full and encoding.levels[0].dim == 0


def _goes_by_rows(node: Node) -> bool:
    """Whether the nest can run on a block of rows. A sparse operand needed whole might be converted once a block."""
    if not isinstance(node.op, IndexNest) or not node.ndim or node.op.result[0] is None or not _has_rows(node):
        return False
    nest = node.nest
    if ex.LoopIndex(ex.INT64, node.op.result[0]) in ex.leaves(nest.body) or not loops_in(nest.subscripts) >= nest.loops:
        return False
    dims = [_row_dims(nest, own) for own in nest.subscripts]
    return all(own == [0] and _has_rows(x) if own else not x.is_sparse for x, own in zip(node.operands, dims))


def _chain(last: Node, readers: Readers) -> dict[Node, None]:
    chain = {last: None}
    if not any(operand.is_sparse for operand in last.operands):
        return chain
    for node in reversed(readers):
        own = [reader for reader in readers[node] if reader is not None and reader in chain]
        if not own or len(own) < len(readers[node]) or not _goes_by_rows(node):
            continue
        reads = [(x.nest, dims) for x in own for y, dims in zip(x.operands, x.nest.subscripts) if y is node]
        if all(_row_dims(nest, dims) for nest, dims in reads):
            chain[node] = None
    return chain


def _outline(last: Node, chain: dict[Node, None]) -> None:
    inputs: dict[tuple[Node, bool], Node] = {}
    inner: dict[Node, Node] = {}
    for node in reversed(chain):
        operands = [
            inner.get(x) or inputs.setdefault((x, bool(_row_dims(node.nest, own))), Node(Input(), (), x.shape, x.kind))
            for x, own in zip(node.operands, node.nest.subscripts)
        ]
        inner[node] = Node(node.op, tuple(operands), node.shape, node.kind, fixed=node.fixed)
    program, _ = program_of(list(inputs.values()), [inner[last]])
    last.op = ByRows(program, tuple(is_cut for _, is_cut in inputs))
    last.operands = tuple(node for node, _ in inputs)
