"""Evaluates a `Contraction`, and checks that its order did the result no harm."""

from collections.abc import Hashable, Sequence

import numpy as np

from sparsa.array.optimizer.steps import Arithmetic, Labelled, contracted, multiplied
from sparsa.array.sparse_array import SparseArray
from sparsa.configuration import options
from sparsa.graph.nodes import Node
from sparsa.graph.optimizer import double_double
from sparsa.graph.optimizer.costs import Strategy
from sparsa.graph.optimizer.ordering import Tree, loses_pattern
from sparsa.graph.optimizer.summands import Contraction, Reference, Summand

MOST_CANCELLED_IN_DOUBLE, MOST_CANCELLED_IN_SINGLE = 2.0**12, 2.0**26
"""How much larger than both its own cell and the mean cell a term may be, by the precision of the result."""


class Doubt(Exception):
    """The order as written might give another result."""


def evaluate_contraction(node: Node, operands: Sequence[np.ndarray | SparseArray]) -> np.ndarray | SparseArray:
    """Raises `Doubt` rather than give inf, NaN or a cancelled difference that the written order might not."""
    op = node.op
    assert isinstance(op, Contraction)
    with np.errstate(all="ignore"):
        result = _sparse_result(node, op, operands) if node.is_sparse else _dense_result(node, op, operands)
        values = result if isinstance(result, np.ndarray) else result._fields[-1]
        if op.is_checked and op.dtype.kind in "fc" and not np.isfinite(np.add.reduce(values, None, op.dtype)):
            raise Doubt
    return result if node.ndim else result[()]


class _Steps:
    """Runs the steps of a contraction's summands. One that repeats an earlier one, under other labels, runs once."""

    def __init__(
        self, op: Contraction, operands: Sequence[np.ndarray | SparseArray], arithmetic: Arithmetic, keeps_pattern: bool
    ) -> None:
        self._op, self._arithmetic, self._keeps_pattern = op, arithmetic, keeps_pattern
        self._done: dict[Hashable, tuple[np.ndarray | SparseArray, list[int]]] = {}
        # One array may have come as several operands.
        same: dict[Hashable, np.ndarray | SparseArray] = {}
        self._operands = [
            x if isinstance(x, np.ndarray) else same.setdefault((id(x._fields[-1]), x._signature), x) for x in operands
        ]

    def value(self, tree: Tree, factors: Sequence[Reference]) -> Labelled:
        if tree.factor is not None:
            return self._factor(factors[tree.factor])
        form, labels = self._op.repeats.get(id(tree), (None, []))
        if form in self._done:
            array, numbers = self._done[form]
            return Labelled(array, tuple(labels[number] for number in numbers))
        parts = [self.value(part, factors) for part in tree.parts]
        result = contracted(tree, parts, self._op.extents, self._arithmetic)
        if self._keeps_pattern and loses_pattern(tree) and not result.array.any():
            raise Doubt
        if form is not None:
            self._done[form] = result.array, list(map(labels.index, result.labels))
        return result

    def _factor(self, factor: Reference) -> Labelled:
        array, labels = self._operands[factor.operand], factor.labels
        if not isinstance(array, np.ndarray):
            return Labelled(array, labels)
        if None in labels:
            array = array.reshape([size for size, label in zip(array.shape, labels) if label is not None])
            labels = tuple(label for label in labels if label is not None)
        return Labelled(np.asarray(1 / array.astype(self._op.dtype)) if factor.is_divisor else array, labels)

    def dense_value(self, summand: Summand) -> Labelled:
        value = self.value(summand.order, summand.factors)
        labels = tuple(label for label in self._op.result if label in value.labels)
        return value if value.is_dense else multiplied([value], labels, None, self._arithmetic)


def _sparse_result(node: Node, op: Contraction, operands: Sequence[np.ndarray | SparseArray]) -> SparseArray:
    ((_, factors, last),), steps = op.summands, _Steps(op, operands, Arithmetic(op.dtype), keeps_pattern=True)
    is_direct = last.strategy is Strategy.NEST and op.dtype == node.dtype
    parts = [steps.value(tree, factors) for tree in (last.parts if is_direct else [last])]
    return multiplied(parts, op.result, node.fixed or node.encoding.with_widths(0, 0), Arithmetic(node.dtype)).array


def _dense_result(node: Node, op: Contraction, operands: Sequence[np.ndarray | SparseArray]) -> np.ndarray:
    steps, terms = _Steps(op, operands, Arithmetic(op.dtype), keeps_pattern=False), []
    for summand in op.summands:
        cells = steps.dense_value(summand).arranged(op.result)
        terms.append(cells if summand.coefficient == 1 else cells * _in_dtype(summand.coefficient, op.dtype))
    total = np.asarray(sum(terms[1:], terms[0]))
    if len(terms) > 1 and op.dtype.kind in "fc" and _has_cancelled(terms, total, node.dtype):
        if op.in_pairs is None:
            raise Doubt
        total = _with_twice_the_digits(op, op.in_pairs(), operands)
    return total.astype(node.dtype, copy=False) if total.shape == node.shape else np.full(node.shape, total, node.dtype)


def _in_dtype(count: int, dtype: np.dtype) -> np.ndarray:
    """Integers wrap around, as a sum of that many would."""
    return np.array(count % 2**64, np.uint64).astype(dtype) if dtype.kind in "iu" else np.array(float(count), dtype)


def _has_cancelled(terms: Sequence[np.ndarray], total: np.ndarray, wanted: np.dtype) -> bool:
    limit = MOST_CANCELLED_IN_DOUBLE if wanted == total.dtype else MOST_CANCELLED_IN_SINGLE
    sizes = np.abs(total)
    bounds = limit * np.maximum(sizes, sizes.mean())
    return any((np.abs(term) > bounds).any() for term in terms)


def _with_twice_the_digits(
    op: Contraction, summands: Sequence[Summand], operands: Sequence[np.ndarray | SparseArray]
) -> np.ndarray:
    arithmetic = Arithmetic(double_double.DTYPE, is_double_double=True)
    steps, term_label = _Steps(op, operands, arithmetic, keeps_pattern=False), -1
    coefficients = Labelled(np.array([float(summand.coefficient) for summand in summands]), (term_label,))
    with options(reassociate_fp_reductions=False):
        terms = np.stack(np.broadcast_arrays(*(steps.dense_value(x).arranged(op.result) for x in summands)))
        total = multiplied([coefficients, Labelled(terms, (term_label, *op.result))], op.result, None, arithmetic)
    # What is left of an exact fit is noise, which must not make a sum of squares negative.
    noise = 2**10 * double_double.EPSILON * np.tensordot(np.abs(coefficients.array), np.abs(terms), 1)
    return np.where(np.abs(total.array.real) < noise, 0.0, total.array.real)
