"""Evaluates a `Contraction`, and checks that its order did the result no harm."""

import math
from collections.abc import Hashable, Sequence
from functools import cache, partial
from operator import methodcaller

import numpy as np

from sparsa.array.optimizer.schedule import Schedule, Slot
from sparsa.array.optimizer.steps import Arithmetic, Labelled, Steps
from sparsa.array.sparse_array import SparseArray
from sparsa.configuration import options
from sparsa.formats.encoding import Encoding
from sparsa.graph.nodes import Node
from sparsa.graph.optimizer import double_double
from sparsa.graph.optimizer.costs import Strategy
from sparsa.graph.optimizer.ordering import Tree, loses_pattern
from sparsa.graph.optimizer.summands import Bound, Contraction, Reference, Summand

MOST_CANCELLED_IN_DOUBLE, MOST_CANCELLED_IN_SINGLE = 2.0**12, 2.0**26
"""How much larger than the result a term may be, by the precision of the result."""
CHANCE_CANCELLING = 2.0**16
"""How much more a cell of a result with both signs may cancel, as some of them are near zero by chance."""


type Array = np.ndarray | SparseArray
type Sources = tuple[tuple[Slot, Encoding | None], ...]
"""Where each operand is first found, as one array may come as several, and how it is stored."""


class Doubt(Exception):
    """The order as written might give another result."""


class _Cancellation(Exception):
    """Terms have cancelled, and left too few digits."""


class Evaluator:
    """Computes one contraction from its operands.

    It raises `Doubt` rather than give inf, NaN or a cancelled difference that the written order might not.
    """

    def __init__(self, node: Node) -> None:
        assert isinstance(node.op, Contraction)
        self._node, self._op = node, node.op
        self._schedules: dict[Hashable, Schedule] = {}

    @np.errstate(all="ignore")
    def __call__(self, operands: Sequence[Array]) -> list[Array]:
        node, op = self._node, self._op
        if op.bounds and _may_wrap(op.bounds, operands):
            raise Doubt
        try:
            result = self._schedule(operands, in_pairs=False)(operands)
        except _Cancellation:
            if op.in_pairs is None:
                raise Doubt from None
            with options(reassociate_fp_reductions=False):
                result = self._schedule(operands, in_pairs=True)(operands)
        if op.is_checked and op.dtype.kind in "fc" and not np.isfinite(np.add.reduce(_values(result), None, op.dtype)):
            raise Doubt
        return [result if node.ndim else result[()]]

    def _schedule(self, operands: Sequence[Array], in_pairs: bool) -> Schedule:
        names = [id(x) if isinstance(x, np.ndarray) else (id(x._fields[-1]), x._signature) for x in operands]
        firsts = tuple(map(names.index, names))
        kinds = tuple([None if isinstance(x, np.ndarray) else x._kind for x in operands])
        if (schedule := self._schedules.get((firsts, kinds, in_pairs))) is None:
            sources = tuple((first, kind and kind.encoding) for first, kind in zip(firsts, kinds))
            scheduler = _Scheduler(self._node, self._op, sources, in_pairs)
            schedule = self._schedules[firsts, kinds, in_pairs] = scheduler.schedule
        return schedule


class _Scheduler:
    """Schedules a contraction's summands. A step that repeats an earlier one, under other labels, runs once."""

    def __init__(self, node: Node, op: Contraction, sources: Sources, in_pairs: bool) -> None:
        self._node, self._op, self._sources = node, op, sources
        self.schedule = Schedule(len(sources))
        arithmetic = Arithmetic(double_double.DTYPE, is_double_double=True) if in_pairs else Arithmetic(op.dtype)
        self._steps = Steps(self.schedule, op.extents, arithmetic)
        self._done: dict[Hashable, tuple[Labelled, list[int]]] = {}
        if node.is_sparse:
            self._add_sparse_product()
        else:
            total = self._sum_in_pairs() if in_pairs else self._sum()
            self.schedule.add(partial(_whole, node.shape, node.dtype), total)

    def _add_sparse_product(self) -> None:
        node, op, ((_, factors, last),) = self._node, self._op, self._op.summands
        steps = Steps(self.schedule, op.extents, Arithmetic(node.dtype))
        format = node.fixed or node.encoding.with_widths(0, 0)
        if op.pattern is not None:
            pattern = self._value(op.pattern.order, op.pattern.factors, keeps_pattern=True)
            steps.at(pattern, self._value(last, factors), op.result, format)
            return
        is_direct = last.strategy is Strategy.NEST and op.dtype == node.dtype
        parts = [self._value(tree, factors, keeps_pattern=True) for tree in (last.parts if is_direct else [last])]
        steps.multiplied(parts, op.result, format)

    def _sum(self) -> Slot:
        op, terms = self._op, []
        for summand in op.summands:
            term = self._term(summand)
            if summand.coefficient != 1:
                term = self.schedule.add(partial(np.multiply, _in_dtype(summand.coefficient, op.dtype)), term)
            terms.append(term)
        limit = MOST_CANCELLED_IN_DOUBLE if self._node.dtype == op.dtype else MOST_CANCELLED_IN_SINGLE
        if len(terms) == 1:
            return terms[0]
        return self.schedule.add(partial(_checked_sum, limit, op.checks_each_cell), *terms)

    def _sum_in_pairs(self) -> Slot:
        """With twice the digits."""
        op, add, term_label = self._op, self.schedule.add, -1
        assert op.in_pairs is not None
        summands = op.in_pairs()
        coefficients = add(partial(np.array, [float(summand.coefficient) for summand in summands]))
        terms = add(lambda *terms: np.stack(np.broadcast_arrays(*terms)), *map(self._term, summands))
        factors = Labelled(coefficients, (term_label,)), Labelled(terms, (term_label, *op.result))
        return add(_without_noise, coefficients, terms, self._steps.multiplied(factors, op.result).slot)

    def _term(self, summand: Summand) -> Slot:
        """An ndarray that broadcasts to the result."""
        value, result = self._value(summand.order, summand.factors), self._op.result
        if not value.is_dense:
            value = self._steps.multiplied([value], tuple(label for label in result if label in value.labels))
        return self._steps.arranged(value, result)

    def _value(self, tree: Tree, factors: Sequence[Reference], keeps_pattern: bool = False) -> Labelled:
        if tree.factor is not None:
            return self._factor(factors[tree.factor])
        form, labels = self._op.repeats.get(id(tree), (None, []))
        if form in self._done:
            value, numbers = self._done[form]
            return value._replace(labels=tuple(labels[number] for number in numbers))
        value = self._steps.contracted(tree, [self._value(part, factors, keeps_pattern) for part in tree.parts])
        if keeps_pattern and loses_pattern(tree):
            self.schedule.add(_doubt_zeros, value.slot)
        if form is not None:
            self._done[form] = value, list(map(labels.index, value.labels))
        return value

    def _factor(self, factor: Reference) -> Labelled:
        (slot, encoding), labels = self._sources[factor.operand], factor.labels
        if factor.is_conjugated:
            slot = self._steps.conjugated(slot) if encoding else self.schedule.add(partial(np.conj, out=...), slot)
        if encoding is not None:
            return Labelled(slot, labels, encoding)
        if None in labels:
            axes = tuple(axis for axis, label in enumerate(labels) if label is None)
            slot = self.schedule.add(methodcaller("squeeze", axes), slot)
        if factor.is_divisor:
            slot = self.schedule.add(partial(_reciprocal, self._op.dtype), slot)
        return Labelled(slot, tuple(label for label in labels if label is not None))


def _values(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array._fields[-1]


def _may_wrap(bounds: Sequence[Bound], operands: Sequence[Array]) -> bool:
    @cache
    def largest(number: int) -> int:
        values = _values(operands[number])
        return max(int(values.max(initial=0)), -int(values.min(initial=0)))

    return any(sum(n * math.prod(map(largest, own)) for n, own in x.terms) > x.largest for x in bounds)


def _reciprocal(dtype: np.dtype, divisor: np.ndarray) -> np.ndarray:
    return np.asarray(1 / divisor.astype(dtype))


def _doubt_zeros(temporary: np.ndarray) -> None:
    """All zeros may mean that the sparse operands had no entry in common, and then the result has none."""
    if not temporary.any():
        raise Doubt


def _whole(shape: tuple[int, ...], dtype: np.dtype, total: np.ndarray) -> np.ndarray:
    return np.asarray(total, dtype) if total.shape == shape else np.full(shape, total, dtype)


def _in_dtype(count: int, dtype: np.dtype) -> np.ndarray:
    """Integers wrap around, as a sum of that many would."""
    return np.array(count % 2**64, np.uint64).astype(dtype) if dtype.kind in "iu" else np.array(float(count), dtype)


def _checked_sum(limit: float, checks_each_cell: bool, *terms: np.ndarray) -> np.ndarray:
    """Multiplying one sum out errs no more than rounding its parts does, so a cell may go by the mean one.

    Multiplying two out loses twice the digits, and could make a sum of squares negative. Then each cell must be sound.
    """
    total = sum(terms[1:], terms[0])
    if total.dtype.kind not in "fc" or not total.size:
        return total
    sizes = np.abs(total)
    mean = np.add.reduce(sizes, None) / total.size
    if not checks_each_cell:
        scales = np.maximum(sizes, mean)
    elif total.dtype.kind == "c" or total.min() < -mean / limit:
        scales = np.clip(mean, sizes, CHANCE_CANCELLING * sizes)
    else:
        scales = sizes
    bounds = limit * scales
    if any((np.abs(term) > bounds).any() for term in terms):
        raise _Cancellation
    return total


def _without_noise(coefficients: np.ndarray, terms: np.ndarray, total: np.ndarray) -> np.ndarray:
    """What is left of an exact fit is noise, which must not make a sum of squares negative."""
    noise = 2**10 * double_double.EPSILON * np.tensordot(np.abs(coefficients), np.abs(terms), 1)
    return np.where(np.abs(np.real(total)) < noise, 0.0, np.real(total))
