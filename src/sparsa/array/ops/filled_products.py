"""Products whose operands have a nonzero fill value, at the cost of their stored entries.

    A @ x    =>    (A - fill, at the entries of A) @ x  +  fill * sum(x)

In floating point those terms can cancel, or meet as inf - inf. The same split of the magnitudes tells
in which cells of the result that happens, and these alone are summed over every cell of the operands.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce

import numpy as np

from sparsa.array.ops import contraction
from sparsa.array.ops.contraction import Product, extents_of, mask_guard, product_of
from sparsa.array.ops.elementwise import in_dtype, pointwise, ufunc_expression
from sparsa.array.ops.folds import tally_dtype
from sparsa.array.semirings import PLUS_TIMES
from sparsa.backend.target import host
from sparsa.formats.encoding import row_major
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import BOOL, FLOAT64, Expression
from sparsa.graph.nests import Labels, Loops
from sparsa.graph.nodes import Node, constant

LEAST_SHARE_LEFT = 2.0**-8
"""Of the magnitudes that the terms add and subtract. It bounds the bits that cancelling may cost."""

_sum = partial(reduce, partial(ex.apply, "add"))
_magnitude = partial(ufunc_expression, np.absolute)


def contract(nodes: Sequence[Node], labels: Sequence[Labels], result: Labels, how: Product) -> Node:
    """As `contraction.contract`."""
    direct = contraction.contract(nodes, labels, result, how)
    swept = [number for number in range(len(labels)) if _would_be_swept(number, nodes, labels, result)]
    if how.semiring != PLUS_TIMES or not swept:
        return direct
    return _Split(nodes, labels, result, how, swept, direct).node()


def _would_be_swept(number: int, nodes: Sequence[Node], labels: Sequence[Labels], result: Labels) -> bool:
    """Whether the operand has a fill, and neither the result nor another operand is as large as its cells are."""
    bounds = [result, *(own for node, own in zip(nodes, labels) if node.fill is None)]
    is_large = nodes[number].fill is not None and math.prod(nodes[number].shape) > host().tuning.most_cells_swept
    return is_large and not any(set(labels[number]) <= set(own) for own in bounds)


class _Split:
    """`direct` is the product as one sweep, whose shape, dtype and format the split keeps."""

    def __init__(
        self,
        nodes: Sequence[Node],
        labels: Sequence[Labels],
        result: Labels,
        how: Product,
        swept: Sequence[int],
        direct: Node,
    ) -> None:
        self.labels, self.result, self.how, self.swept, self.direct = labels, result, how, swept, direct
        dtype = direct.dtype
        self.factors = [x if np.can_cast(x.dtype, dtype) else in_dtype(x, dtype) for x in nodes[: len(labels)]]
        self.masks = nodes[len(labels) :]
        self.extents = extents_of(self.factors, labels)
        self.working = tally_dtype(dtype)

    def node(self) -> Node:
        terms = self._terms(self.factors, self.working)
        split = self._cellwise(terms[-1], lambda loops: _sum([loops.value(x, self.result) for x in terms]))
        if self.working.kind in "iu":
            return in_dtype(split, self.direct.dtype)
        doubtful = self._doubtful(terms[-1], split)
        exact = self._swept_at(doubtful)

        def corrected(loops: Loops) -> Expression:
            is_doubtful, own = (loops.value(x, self.result or [None]) for x in (doubtful, exact))
            return ex.cast(
                ex.Correction(own.dtype, is_doubtful, own, loops.value(split, self.result)), self.direct.dtype
            )

        return self._cellwise(terms[-1], corrected)

    def _terms(self, factors: Sequence[Node], dtype: np.dtype) -> list[Node]:
        """One for each way to take the swept operands as their excess or their fill. The last has only fills."""
        choices = [
            [(_excess(node, dtype), own), (node.fill, ())] if number in self.swept else [(node, own)]
            for number, (node, own) in enumerate(zip(factors, self.labels))
        ]
        return [self._term(*zip(*chosen), dtype) for chosen in itertools.product(*choices)]  # pyright: ignore

    def _term(self, nodes: Sequence[Node], labels: Sequence[Labels], dtype: np.dtype) -> Node:
        own = extents_of(nodes, labels)
        repeats = math.prod(n for label, n in self.extents.items() if label not in self.result and own.get(label) != n)
        if repeats != 1:
            count = np.uint64(repeats % 2**64) if dtype.kind in "iu" else np.float64(repeats)
            nodes, labels = [*nodes, constant(count.astype(dtype))], [*labels, ()]
        result = [label if label in own else None for label in self.result]
        masks = self.masks if None not in result else ()
        how = Product(dtype=dtype, is_masked=bool(masks), complement=self.how.complement)
        return contraction.contract([*nodes, *masks], labels, result, how)

    def _cellwise(self, pattern: Node, body: Callable[[Loops], Expression], format: str | None = None) -> Node:
        """A nest over the cells that the result has: those under the mask, and under a sparse `pattern`."""
        loops = Loops()
        guards = [mask_guard(loops, mask, self.result, self.how.complement) for mask in self.masks]
        guards += [loops.stored(pattern, self.result)] if pattern.is_sparse else []
        value = reduce(lambda value, guard: ex.at(guard, value), guards, body(loops))
        extents: dict[Hashable, int] = dict(zip(self.result, self.direct.shape))
        if format is None:
            encoding = self.direct.kind.encoding or row_major(len(self.result))
            return loops.finish(
                value, self.result, format=self.direct.fixed or encoding.with_widths(0, 0), extents=extents
            )
        labels = self.result or ["cell"]
        return loops.finish(value, labels, format=resolve_format(format, len(labels)), extents={"cell": 1, **extents})

    def _doubtful(self, pattern: Node, split: Node) -> Node:
        """A sparse mask of the cells that the split gets wrong. It has a dimension even if the result has none."""
        sizes = [
            pointwise(lambda x: _magnitude(ex.cast(x, self.working)), [x], keeps_zero=not x.fill) for x in self.factors
        ]
        terms = self._terms(sizes, FLOAT64)

        def is_doubtful(loops: Loops) -> Expression:
            values = [loops.value(term, self.result) for term in terms]
            least = ex.apply("multiply", _sum(map(_magnitude, values)), ex.literal(LEAST_SHARE_LEFT, FLOAT64))
            is_finite = ex.test("isfinite", loops.value(split, self.result))
            is_sound = ex.apply("bitwise_and", is_finite, ex.test("greater_equal", _sum(values), least))
            return ex.select(ex.apply("invert", is_sound), ex.literal(True, BOOL))

        return self._cellwise(pattern, is_doubtful, "csf")

    def _swept_at(self, mask: Node) -> Node:
        loops, labels = Loops(), self.result or ["cell"]
        guard = loops.stored(mask, labels)
        body = ex.at(guard, product_of(loops, self.factors, self.labels, self.working, self.working))
        return loops.finish(body, labels, format=mask.encoding.with_widths(0, 0))


def _excess(node: Node, dtype: np.dtype) -> Node:
    """By how much the stored entries exceed the fill value."""
    assert node.fill is not None
    loops = Loops()
    entry = loops.stored(node)
    excess = ex.apply("subtract", ex.cast(ex.filled(entry), dtype), ex.cast(loops.value(node.fill), dtype))
    return loops.finish(ex.at(entry, excess))
