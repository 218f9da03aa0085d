"""Sums of products: `einsum`, `matmul` and their relatives, over any semiring and under a mask."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array import expressions as ex
from sparsa.array.arguments import deliver, format_for, normalized_axes, optional_dtype, optional_format
from sparsa.array.contraction_order import GUESSED_FIBER_ENTRIES, Factor, next_pair
from sparsa.array.einsum_syntax import parse_subscripts
from sparsa.array.elementwise import describe_cast, elementwise, is_plain_sparse, pointwise, ufunc_expression
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.expressions import Expression
from sparsa.array.graph import Combiner, Node
from sparsa.array.kind import checked_dtype
from sparsa.array.nests import Labels, Loops, accumulator, combiner_of
from sparsa.array.semirings import PLUS_TIMES, Semiring, resolve_semiring
from sparsa.array.shaping import describe_reshape, reshape
from sparsa.array.stored_array import StoredArray
from sparsa.array.tracing import scalar_function
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.formats.encoding import Encoding


class Product(NamedTuple):
    """How a contraction is carried out. With `is_masked`, the last operand is the mask."""

    format: str | None = None
    dtype: np.dtype | None = None
    semiring: Semiring = PLUS_TIMES
    is_masked: bool = False
    complement: bool = False
    traced: tuple[Expression, ...] = ()
    """What the semiring's functions compute now, since they may capture values that change."""


PLAIN = Product()


def _contract(
    nodes: Sequence[Node], labels: Sequence[Labels], result: Labels, how: Product, sizes: Sequence[int | None] = ()
) -> Node:
    """`sizes` has, where it is known, the bit length of each operand's number of entries."""
    nodes, mask = (nodes[:-1], nodes[-1]) if how.is_masked else (nodes, None)
    dtype = how.dtype or checked_dtype(np.result_type(*(node.dtype for node in nodes)))
    format = optional_format(how.format, len(result))
    if how.semiring == PLUS_TIMES and len(nodes) > 2:
        nodes, labels = _contract_pairs(nodes, labels, result, dtype, sizes)
    loops = Loops()
    guard = None if mask is None else _mask_guard(loops, mask, result, how.complement)
    if how.semiring != PLUS_TIMES:
        return _over_semiring(loops, nodes, labels, result, guard, how, format)
    is_summed = any(label not in result for own in labels for label in own)
    body = ex.at(guard, _product(loops, nodes, labels, dtype, accumulator(dtype) if is_summed else dtype))
    if format is not None and not format.is_dense and not is_summed and ex.presence(body) is None:
        body = ex.select(body, body)
    node = loops.finish(body, result, format=format)
    return node if node.dtype == dtype else describe_cast(dtype, node)


def _product(
    loops: Loops, nodes: Sequence[Node], labels: Sequence[Labels], dtype: np.dtype, working: np.dtype
) -> Expression:
    factors = [(loops.stored if node.fill is None else loops.value)(node, own) for node, own in zip(nodes, labels)]
    typed = [x if x[1] == working else ex.cast(ex.cast(x, dtype), working) for x in factors]
    return reduce(lambda left, right: ex.apply("multiply", left, right), typed)


def _contract_pairs(
    nodes: Sequence[Node], labels: Sequence[Labels], result: Labels, dtype: np.dtype, sizes: Sequence[int | None]
) -> tuple[list[Node], list[Labels]]:
    extents: dict[Hashable, int] = {}
    for node, own in zip(nodes, labels):
        extents.update((label, size) for label, size in zip(own, node.shape) if extents.get(label, 1) == 1)
    nodes, factors = list(nodes), []
    for node, own, size in zip(nodes, labels, sizes):
        entries = GUESSED_FIBER_ENTRIES * max(node.shape, default=1) if size is None else 2**size
        density = min(1.0, entries / max(math.prod(node.shape), 1)) if is_plain_sparse(node) else 1.0
        factors.append(Factor(tuple(own), density))
    while (found := next_pair(factors, result, extents)) is not None:
        *pair, product = found
        loops = Loops()
        body = _product(loops, [nodes[n] for n in pair], [factors[n].labels for n in pair], dtype, accumulator(dtype))
        nodes = [*(x for n, x in enumerate(nodes) if n not in pair), loops.finish(body, product.labels)]
        factors = [*(x for n, x in enumerate(factors) if n not in pair), product]
    return nodes, [factor.labels for factor in factors]


def _mask_guard(loops: Loops, mask: Node, result: Labels, complement: bool) -> Expression:
    if mask.ndim > len(result):
        raise ShapeError(f"the mask has {mask.ndim} dimensions, and the result has {len(result)}")
    labels, true = result[len(result) - mask.ndim :], ex.literal(True, ex.BOOL)
    if is_plain_sparse(mask) and not complement:
        return ex.select(loops.stored(mask, labels), true)
    is_set = ex.cast(loops.value(mask, labels), ex.BOOL)
    return ex.select(ex.apply("invert", is_set) if complement else is_set, true)


def _scalar_op(function: Callable[[Any, Any], Any], left: Expression, right: Expression) -> Expression:
    if isinstance(function, np.ufunc):
        return ufunc_expression(function, left, right)
    return scalar_function(function, left, right)


def _over_semiring(
    loops: Loops,
    nodes: Sequence[Node],
    labels: Sequence[Labels],
    result: Labels,
    guard: Expression | None,
    how: Product,
    format: Encoding | None,
) -> Node:
    """An absent entry is no edge, whatever its array's fill value."""
    ring, entries = how.semiring, [loops.stored(node, own) for node, own in zip(nodes, labels)]
    values = [ex.cast(ex.filled(entry), how.dtype or entry[1]) for entry in entries]
    term = reduce(lambda left, right: _scalar_op(ring.multiply, left, right), values)
    dtype = _scalar_op(ring.add, term, term)[1]
    combiner = combiner_of(ring.add.__name__, dtype) if isinstance(ring.add, np.ufunc) else None
    if combiner is None:
        if ring.zero is None:
            raise ArgumentError("this semiring's add has no known identity; give it as Semiring(add, multiply, zero)")
        combiner = Combiner(
            _scalar_op(ring.add, ex.operand(0, dtype), ex.operand(1, dtype)), ex.literal(ring.zero, dtype)
        )
    identity = combiner.identity
    zero = identity if ring.zero is None else ex.literal(ring.zero, dtype)
    term = ex.cast(term, dtype)
    if dtype.kind in "iu" and ring.multiply is np.add and ring.add in (np.minimum, np.maximum):
        # The extreme integer stands for infinity, and must not wrap around.
        for value in values:
            term = ex.where(ex.test("equal", ex.cast(value, dtype), identity), identity, term)
    fill = None if zero == ex.literal(0, dtype) else Loops().finish(zero, ())
    node = loops.finish(ex.at(guard, ex.at(reduce(ex.at, entries), term)), result, combiner, fill, format)
    if node.is_sparse or (zero == identity and (node.detail.combiner or fill is None)):
        return node
    if node.detail.combiner is None:
        return loops.finish(ex.filled(node.detail.body, zero), result, format=format)
    return pointwise(lambda x: ex.where(ex.same(x, identity), zero, x), [node])


def _options(
    arrays: Sequence[Any],
    format: str | None,
    out: Any,
    dtype: DTypeLike | None,
    semiring: Any,
    mask: Any,
    complement: bool,
) -> tuple[Product, tuple[Any, ...]]:
    if complement and mask is None:
        raise ArgumentError("complement=True needs a mask")
    ring = PLUS_TIMES if semiring is None else resolve_semiring(semiring)
    how = Product(format_for(out, format), optional_dtype(dtype), ring, mask is not None, bool(complement))
    if arrays and not (isinstance(ring.add, np.ufunc) and isinstance(ring.multiply, np.ufunc)):
        term = _scalar_op(
            ring.multiply, *(ex.operand(n, how.dtype or x.dtype) for n, x in enumerate((arrays[0], arrays[-1])))
        )
        how = how._replace(traced=(term, _scalar_op(ring.add, ex.operand(0, term[1]), ex.operand(1, term[1]))))
    return how, () if mask is None else (as_operand(mask),)


def _describe_einsum(parameters: tuple[str, Product, tuple[int | None, ...]], *nodes: Node) -> Node:
    subscripts, how, sizes = parameters
    labels, result = parse_subscripts(subscripts, [node.ndim for node in nodes[: len(nodes) - how.is_masked]])
    return _contract(nodes, labels, result, how, sizes)


def einsum(
    subscripts: str,
    *operands: Any,
    format: str | None = None,
    out: np.ndarray | None = None,
    dtype: DTypeLike | None = None,
    semiring: Any = None,
    mask: Any = None,
    complement: bool = False,
    optimize: Any = True,
) -> Any:
    """NumPy's `einsum` over sparse and dense operands. The contraction order is always chosen for you.

    `format` overrides the result's format, and `out` is an ndarray to write a dense result to. `semiring`
    is a name or a `Semiring`. Only entries where `mask` is nonzero are computed; with `complement`, where it is zero.
    """
    if not isinstance(subscripts, str):
        raise OperandTypeError(f"einsum takes its subscripts as a string, not {type(subscripts).__name__}")
    arrays, sizes = list(map(as_operand, operands)), ()
    how, masks = _options(arrays, format, out, dtype, semiring, mask, complement)
    if len(arrays) > 2:
        sizes = tuple([len(x._fields[-1]).bit_length() if isinstance(x, StoredArray) else None for x in arrays])
    return deliver(evaluate(_describe_einsum, (subscripts, how, sizes), *arrays, *masks), out)


def describe_matmul(how: Product | None, left: Node, right: Node, *mask: Node) -> Node:
    if not left.ndim or not right.ndim:
        raise ShapeError("matmul takes no operand of 0 dimensions; use *")
    inner = left.shape[-1], right.shape[-min(right.ndim, 2)]
    if inner[0] != inner[1]:
        raise ShapeError(
            f"matmul: the shapes {left.shape} and {right.shape} do not match: {inner[0]} is not {inner[1]}"
        )
    rows, columns = ["row"] * (left.ndim > 1), ["column"] * (right.ndim > 1)
    labels = [[*range(2 - left.ndim, 0), *rows, "inner"], [*range(2 - right.ndim, 0), "inner", *columns]]
    result = [*range(2 - max(left.ndim, right.ndim), 0), *rows, *columns]
    return _contract((left, right, *mask), labels, result, how or PLAIN)


def matmul(
    left: Any,
    right: Any,
    *,
    format: str | None = None,
    out: np.ndarray | None = None,
    dtype: DTypeLike | None = None,
    semiring: Any = None,
    mask: Any = None,
    complement: bool = False,
) -> Any:
    """The matrix product, batched as NumPy's is. The options are those of `einsum`."""
    arrays = as_operand(left), as_operand(right)
    how, masks = _options(arrays, format, out, dtype, semiring, mask, complement)
    return deliver(evaluate(describe_matmul, how, *arrays, *masks), out)


def _describe_tensordot(axes: tuple[tuple[int, ...], tuple[int, ...]], left: Node, right: Node) -> Node:
    sizes = [[node.shape[axis] for axis in own] for node, own in zip((left, right), axes)]
    if sizes[0] != sizes[1]:
        raise ShapeError(f"the axes {axes[0]} of {left.shape} do not match the axes {axes[1]} of {right.shape}")
    shared = dict(zip(axes[1], axes[0]))
    labels = [range(left.ndim), [shared.get(dim, left.ndim + dim) for dim in range(right.ndim)]]
    return _contract((left, right), labels, [x for own in labels for x in own if x not in axes[0]], PLAIN)


def tensordot(left: Any, right: Any, axes: Any = 2) -> Any:
    """The sum of products over the last `axes` of `left` and the first of `right`, or over two lists of axes."""
    left, right = as_operand(left), as_operand(right)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    return evaluate(_describe_tensordot, tuple(map(normalized_axes, pair, (left.ndim, right.ndim))), left, right)


def dot(left: Any, right: Any, out: np.ndarray | None = None) -> Any:
    """NumPy's `dot`: the sum over the last axis of `left` and the second last, or only, axis of `right`."""
    ranks = as_operand(left).ndim, as_operand(right).ndim
    if 0 in ranks:
        return deliver(elementwise(np.multiply, left, right), out)
    return deliver(tensordot(left, right, (-1, -min(ranks[1], 2))), out)


def inner(left: Any, right: Any) -> Any:
    """The sum of products over the last axes."""
    is_scalar = not as_operand(left).ndim or not as_operand(right).ndim
    return dot(left, right) if is_scalar else tensordot(left, right, (-1, -1))


def outer(left: Any, right: Any) -> Any:
    """The product of each entry of one flattened array with each of another."""
    return elementwise(np.multiply, reshape(left, (-1, 1)), reshape(right, (1, -1)))


def _describe_kron(format: str | None, *nodes: Node) -> Node:
    rank = max(node.ndim for node in nodes)
    labels = [[(dim, side) for dim in range(rank - node.ndim, rank)] for side, node in enumerate(nodes)]
    sizes = [(1,) * (rank - node.ndim) + node.shape for node in nodes]
    is_sparse = any(map(is_plain_sparse, nodes))
    product = _contract(nodes, labels, sorted([*labels[0], *labels[1]]), Product("coo" if is_sparse else None))
    model = next((node for node in nodes if is_plain_sparse(node)), None)
    return describe_reshape((tuple(x * y for x, y in zip(*sizes)), format), product, model)


def kron(left: Any, right: Any, format: str | None = None) -> Any:
    """The Kronecker product."""
    return evaluate(_describe_kron, format, as_operand(left), as_operand(right))
