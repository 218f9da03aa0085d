"""`sparse_tensor.sort`. Programs can see where equal keys end up, so each algorithm moves them as MLIR's does."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from xdsl.ir import Operation

from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.lowering.values import Lowered
from sparsa.errors import ShapeError
from sparsa.ir import types
from sparsa.ir.attributes import attribute, integer_of, text_of
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value

MOST_INSERTED = 30
FEWEST_FOR_FIVE_SAMPLES = 1000
"""Both are MLIR's, and decide the order of equal keys."""


@dataclass(frozen=True)
class _Rows:
    """A row is `width` elements of the first buffer, and one of each other. `keys` are the columns that count."""

    outliner: Outliner
    buffers: Sequence[Value]
    keys: tuple[int, ...]
    width: int

    @property
    def b(self) -> Builder:
        return self.buffers[0].b

    def call(self, step: Callable[..., Value | None], *indices: Value) -> list[Value]:
        def body(_: Builder, *parts: Value) -> list[Value]:
            result = step(replace(self, buffers=parts[len(indices) :]), *parts[: len(indices)])
            return [] if result is None else [result]

        return self.outliner.call(f"_sparse{step.__name__}", (self.keys, self.width), (*indices, *self.buffers), body)

    def less(self, left: Value, right: Value) -> Value:
        return self.call(_less, left, right)[0]

    def swap(self, left: Value, right: Value) -> None:
        self.call(_swap, left, right)


def _less(rows: _Rows, left: Value, right: Value) -> Value:
    result = rows.b.flag(False)
    for key in reversed(rows.keys):
        x, y = (rows.buffers[0][row * rows.width + key] for row in (left, right))
        result = x.within(y) | (x.eq(y) & result)
    return result


def _swap(rows: _Rows, left: Value, right: Value) -> None:
    def exchange(buffer: Value, x: Value, y: Value) -> None:
        buffer[x], buffer[y] = buffer[y], buffer[x]

    with rows.b.for_(0, rows.width, unroll=True) as column:
        exchange(rows.buffers[0], left * rows.width + column, right * rows.width + column)
    for buffer in rows.buffers[1:]:
        exchange(buffer, left, right)


def _sort_stable(rows: _Rows, low: Value, high: Value) -> None:
    b = rows.b
    with b.for_(low + 1, high) as row:
        hole = b.variable(row)
        with b.while_(lambda: rows.less(hole.get(), (hole.get() - 1).max(low))):
            rows.swap(hole.get(), hole.get() - 1)
            hole.add(-1)


def _shift_down(rows: _Rows, first: Value, start: Value, count: Value) -> None:
    b = rows.b
    parent = b.variable(start)
    with b.while_(lambda: parent.get() * 2 + 1 < count):
        left = parent.get() * 2 + 1
        right = (left + 1).min(count - 1)
        child = b.select(rows.less(first + left, first + right), right, left)
        sinks = rows.less(first + parent.get(), first + child)
        with b.when(sinks):
            rows.swap(first + parent.get(), first + child)
        parent.set(b.select(sinks, child, count))


def _heap_sort(rows: _Rows, low: Value, high: Value) -> None:
    b, count = rows.b, high - low
    with b.for_(0, count >> 1) as step:
        rows.call(_shift_down, low, (count >> 1) - 1 - step, count)
    with b.for_(1, count) as step:
        rows.swap(low, high - step)
        rows.call(_shift_down, low, b.constant(0), count - step)


def _order_samples(rows: _Rows, samples: Sequence[Value]) -> None:
    for last in range(1, len(samples)):
        with ExitStack() as nested:
            for number in range(last, 0, -1):
                nested.enter_context(rows.b.when(rows.less(samples[number], samples[number - 1])))
                rows.swap(samples[number], samples[number - 1])


def _partition(rows: _Rows, low: Value, high: Value) -> Value:
    b, middle = rows.b, (low + high) >> 1
    b.branch(
        high - low < FEWEST_FOR_FIVE_SAMPLES,
        lambda: _order_samples(rows, [low, middle, high - 1]),
        lambda: _order_samples(rows, [low, middle, middle, (middle + high) >> 1, high - 1]),
    )
    left, right, pivot, split = b.variable(low), b.variable(high - 1), b.variable(middle), b.variable(-1)
    with b.while_(lambda: split.get() < 0):
        with b.while_(lambda: rows.less(left.get(), pivot.get())):
            left.add(1)
        with b.while_(lambda: rows.less(pivot.get(), right.get())):
            right.add(-1)
        i, j, p = left.get(), right.get(), pivot.get()

        def exchange() -> None:
            are_equal = ~rows.less(p, i) & ~rows.less(j, p)
            rows.swap(i, j)
            pivot.set(b.select(i.eq(p), j, b.select(j.eq(p), i, p)))
            left.add(are_equal)
            right.set(j - are_equal.to_index())

        b.branch(i < j, exchange, lambda: split.set(j + 1))
    return split.get()


def _quick_sort(rows: _Rows, low: Value, high: Value, depth: Value) -> None:
    """Recurs on the shorter side. Unless `depth` is negative, it hands short and stubborn ranges to other sorts."""
    b = rows.b
    start, end = b.variable(low), b.variable(high)
    with b.while_(lambda: start.get() + 1 < end.get()):
        first, last = start.get(), end.get()

        def finish() -> None:
            is_short = last - first <= MOST_INSERTED
            b.branch(is_short, lambda: rows.call(_sort_stable, first, last), lambda: rows.call(_heap_sort, first, last))
            end.set(first)

        def divide() -> None:
            (split,) = rows.call(_partition, first, last)
            end.set(first)
            with b.when(last - first > 2):
                is_lower = split - first <= last - split
                rows.call(_quick_sort, b.select(is_lower, first, split), b.select(is_lower, split, last), depth - 1)
                start.set(b.select(is_lower, split, first))
                end.set(b.select(is_lower, last, split))

        b.branch((depth >= 0) & ((last - first <= MOST_INSERTED) | (depth <= 1)), finish, divide)


def emit_sort(outliner: Outliner, op: Operation, operands: Sequence[Value]) -> list[Value]:
    """Sorts in place, with keys compared as unsigned. There are no results."""
    (count, *buffers), algorithm = operands, text_of(op, "algorithm")
    b, keys = count.b, tuple(result.position for result in attribute(op, "perm_map").data.results)
    rows = _Rows(outliner, buffers, keys, len(keys) + (integer_of(op, "ny") if attribute(op, "ny") is not None else 0))
    for buffer, width in zip(buffers, (rows.width, *[1] * len(buffers))):
        b.require(count.within(buffer.length // width + 1), ShapeError, "a buffer is shorter than the count to sort")
    if algorithm in ("insertion_sort_stable", "heap_sort"):
        rows.call(_heap_sort if algorithm == "heap_sort" else _sort_stable, b.constant(0), count)
    else:
        depth = (64 - count.convert("math.ctlz", types.INDEX)) * 2 if algorithm.startswith("hybrid") else b.constant(-1)
        rows.call(_quick_sort, b.constant(0), count, depth)
    return []


@handles("sparse_tensor.sort")
def _sort(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    return emit_sort(lowering.outliner, op, lowering.scalars(op.operands))
