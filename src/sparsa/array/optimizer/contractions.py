"""Evaluates a `Contraction`, and checks that its order did the result no harm."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsa.array.optimizer.steps import Labelled, contracted, multiplied
from sparsa.graph.nodes import Node
from sparsa.graph.optimizer.choice import Contraction, Summand, loses_pattern
from sparsa.graph.optimizer.costs import Strategy
from sparsa.graph.optimizer.ordering import Tree
from sparsa.graph.optimizer.polynomials import Labels

MOST_CANCELLED_IN_DOUBLE, MOST_CANCELLED_IN_SINGLE = 2.0**12, 2.0**26
"""How much larger than both its own cell and the mean cell a term may be, by the precision of the result."""


class Doubt(Exception):
    """The order as written might give another result."""


def evaluate_contraction(node: Node, operands: Sequence[Any]) -> Any:
    """Raises `Doubt` rather than give inf, NaN or a cancelled difference that the written order might not."""
    op = node.op
    assert isinstance(op, Contraction)
    with np.errstate(all="ignore"):
        result = _sparse_result(node, op, operands) if node.is_sparse else _dense_result(node, op, operands)
        values = result if isinstance(result, np.ndarray) else result._fields[-1]
        if op.is_checked and op.dtype.kind in "fc" and not np.isfinite(values.sum(dtype=op.dtype)):
            raise Doubt
    return result if node.ndim else result[()]


def _sparse_result(node: Node, op: Contraction, operands: Sequence[Any]) -> Any:
    (summand,) = op.summands
    last, format = summand.order, node.fixed or node.encoding.with_widths(0, 0)
    is_direct = last.strategy is Strategy.NEST and op.dtype == node.dtype
    parts = [_evaluated(tree, summand, op, operands, True) for tree in (last.parts if is_direct else [last])]
    return multiplied(parts, op.result, format, node.dtype).array


def _dense_result(node: Node, op: Contraction, operands: Sequence[Any]) -> np.ndarray:
    terms = []
    for summand in op.summands:
        term = _evaluated(summand.order, summand, op, operands, False)
        if not term.is_dense:
            term = multiplied([term], tuple(label for label in op.result if label in term.labels), None, op.dtype)
        cells = term.arranged(op.result)
        terms.append(cells if summand.coefficient == 1 else cells * _in_dtype(summand.coefficient, op.dtype))
    total = np.asarray(sum(terms[1:], terms[0]))
    if len(terms) > 1 and op.dtype.kind in "fc":
        limit = MOST_CANCELLED_IN_DOUBLE if node.dtype == op.dtype else MOST_CANCELLED_IN_SINGLE
        sizes = np.abs(total)
        bounds = limit * np.maximum(sizes, sizes.mean())
        if any((np.abs(term) > bounds).any() for term in terms):
            raise Doubt
    return total.astype(node.dtype, copy=False) if total.shape == node.shape else np.full(node.shape, total, node.dtype)


def _in_dtype(count: int, dtype: np.dtype) -> np.ndarray:
    """Integers wrap around, as a sum of that many would."""
    return np.array(count % 2**64, np.uint64).astype(dtype) if dtype.kind in "iu" else np.array(float(count), dtype)


def _evaluated(tree: Tree, summand: Summand, op: Contraction, operands: Sequence[Any], keeps_pattern: bool) -> Labelled:
    if tree.factor is not None:
        number, labels = summand.factors[tree.factor]
        return _squeezed(operands[number], labels)
    parts = [_evaluated(part, summand, op, operands, keeps_pattern) for part in tree.parts]
    result = contracted(tree, parts, op.extents, op.dtype)
    if keeps_pattern and loses_pattern(tree) and not result.array.any():
        raise Doubt
    return result


def _squeezed(array: Any, labels: Labels) -> Labelled:
    if not isinstance(array, np.ndarray) or None not in labels:
        return Labelled(array, labels)
    kept = [dim for dim, label in enumerate(labels) if label is not None]
    return Labelled(array.reshape([array.shape[dim] for dim in kept]), tuple(labels[dim] for dim in kept))
