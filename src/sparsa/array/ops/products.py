"""`einsum`, `matmul` and their relatives, as contractions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.arguments import Axes, Out, deliver, format_for, integer, normalized_axes, optional_dtype
from sparsa.array.construction.generators import eye
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.ops.contraction import PLAIN, Product
from sparsa.array.ops.einsum_syntax import from_sublists, given_path, parse_subscripts
from sparsa.array.ops.elementwise import elementwise, is_plain_sparse
from sparsa.array.ops.filled_products import contract
from sparsa.array.ops.shaping import describe_reshape, reshape
from sparsa.array.semirings import PLUS_TIMES, SemiringLike, resolve_semiring, scalar_op
from sparsa.errors import ArgumentError, ShapeError
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.nests import converted
from sparsa.graph.nodes import Node

__all__ = ["dot", "einsum", "inner", "kron", "matmul", "matrix_power", "outer", "tensordot"]


def _options(
    arrays: Sequence[Operand],
    format: str | None,
    dtype: DTypeLike | None,
    semiring: SemiringLike | None,
    mask: ArrayLike,
    complement: bool,
) -> tuple[Product, tuple[Operand, ...]]:
    if complement and mask is None:
        raise ArgumentError("complement=True needs a mask")
    ring = PLUS_TIMES if semiring is None else resolve_semiring(semiring)
    wanted, traced = optional_dtype(dtype), ()
    if arrays and not (isinstance(ring.add, np.ufunc) and isinstance(ring.multiply, np.ufunc)):
        term = scalar_op(ring.multiply, ex.Load(wanted or arrays[0].dtype, 0), ex.Load(wanted or arrays[-1].dtype, 1))
        traced = term, scalar_op(ring.add, ex.Load(term.dtype, 0), ex.Load(term.dtype, 1))
    how = Product(format, wanted, ring, mask is not None, bool(complement), traced)
    return how, () if mask is None else (as_operand(mask),)


def _describe_einsum(parameters: tuple[str, Product], *nodes: Node) -> Node:
    subscripts, how = parameters
    labels, result = parse_subscripts(subscripts, [node.ndim for node in nodes[: len(nodes) - how.is_masked]])
    return contract(nodes, labels, result, how)


def einsum(
    subscripts: str | ArrayLike,
    *operands: ArrayLike,
    format: str | None = None,
    out: Out = None,
    dtype: DTypeLike | None = None,
    semiring: SemiringLike | None = None,
    mask: ArrayLike = None,
    complement: bool = False,
    optimize: object = True,
) -> Result:
    """NumPy's `einsum` over sparse and dense operands. The order is chosen for you, unless `optimize` is a path.

    `format` overrides the result's format, and `out` is an ndarray to write a dense result to. `semiring`
    is a name or a `Semiring`. Only entries where `mask` is nonzero are computed; with `complement`, where it is zero.
    """
    if not isinstance(subscripts, str):
        subscripts, operands = from_sublists(subscripts, *operands)
    arrays = list(map(as_operand, operands))
    how, masks = _options(arrays, format_for(out, format), dtype, semiring, mask, complement)
    if optimize is not True:
        how = how._replace(path=given_path(optimize, len(operands)))
    return deliver(evaluate(_describe_einsum, (subscripts, how), *arrays, *masks), out)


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
    return contract((left, right, *mask), labels, result, how or PLAIN)


def matmul(
    left: ArrayLike,
    right: ArrayLike,
    *,
    format: str | None = None,
    out: Out = None,
    dtype: DTypeLike | None = None,
    semiring: SemiringLike | None = None,
    mask: ArrayLike = None,
    complement: bool = False,
) -> Result:
    """The matrix product, batched as NumPy's is. The options are those of `einsum`."""
    arrays = as_operand(left), as_operand(right)
    how, masks = _options(arrays, format_for(out, format), dtype, semiring, mask, complement)
    return deliver(evaluate(describe_matmul, how, *arrays, *masks), out)


def _describe_tensordot(axes: tuple[tuple[int, ...], tuple[int, ...]], left: Node, right: Node) -> Node:
    sizes = [[node.shape[axis] for axis in own] for node, own in zip((left, right), axes)]
    if sizes[0] != sizes[1]:
        raise ShapeError(f"the axes {axes[0]} of {left.shape} do not match the axes {axes[1]} of {right.shape}")
    shared = dict(zip(axes[1], axes[0]))
    labels = [range(left.ndim), [shared.get(dim, left.ndim + dim) for dim in range(right.ndim)]]
    return contract((left, right), labels, [x for own in labels for x in own if x not in axes[0]], PLAIN)


def tensordot(left: ArrayLike, right: ArrayLike, axes: int | Sequence[Axes] = 2) -> Result:
    """The sum of products over the last `axes` of `left` and the first of `right`, or over two lists of axes."""
    left, right = as_operand(left), as_operand(right)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    return evaluate(_describe_tensordot, tuple(map(normalized_axes, pair, (left.ndim, right.ndim))), left, right)


def dot(left: ArrayLike, right: ArrayLike, out: Out = None) -> Result:
    """NumPy's `dot`: the sum over the last axis of `left` and the second last, or only, axis of `right`."""
    ranks = as_operand(left).ndim, as_operand(right).ndim
    if 0 in ranks:
        return deliver(elementwise(np.multiply, left, right), out)
    return deliver(tensordot(left, right, (-1, -min(ranks[1], 2))), out)


def inner(left: ArrayLike, right: ArrayLike) -> Result:
    """The sum of products over the last axes."""
    is_scalar = not as_operand(left).ndim or not as_operand(right).ndim
    return dot(left, right) if is_scalar else tensordot(left, right, (-1, -1))


def outer(left: ArrayLike, right: ArrayLike) -> Result:
    """The product of each entry of one flattened array with each of another."""
    return elementwise(np.multiply, reshape(left, (-1, 1)), reshape(right, (1, -1)))


def _describe_kron(format: str | None, *nodes: Node) -> Node:
    rank = max(node.ndim for node in nodes)
    labels = [[(dim, side) for dim in range(rank - node.ndim, rank)] for side, node in enumerate(nodes)]
    sizes = [(1,) * (rank - node.ndim) + node.shape for node in nodes]
    model = next(filter(is_plain_sparse, nodes), None)
    if model is not None:
        # Each zero of a dense factor would store a whole copy of the other's pattern.
        nodes = tuple(x if x.is_sparse or not x.ndim else converted(x, resolve_format("csf", x.ndim)) for x in nodes)
    product = contract(nodes, labels, sorted([*labels[0], *labels[1]]), Product(None if model is None else "coo"))
    return describe_reshape((tuple(x * y for x, y in zip(*sizes)), format), product, model)


def kron(left: ArrayLike, right: ArrayLike, format: str | None = None) -> Result:
    """The Kronecker product. Beside a sparse factor, the zeros of a dense one count as absent."""
    return evaluate(_describe_kron, format, as_operand(left), as_operand(right))


def matrix_power(array: ArrayLike, n: int) -> Result:
    """The product of `n` copies of a square matrix, by repeated squaring."""
    array, n = as_operand(array), integer(n, "the power")
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ShapeError(f"matrix_power takes a square matrix, not an array of shape {array.shape}")
    if n < 0:
        raise ArgumentError(f"the power must not be negative, and is {n}: an inverse is dense")
    result = array if n else eye(array.shape[0], dtype=array.dtype)
    for digit in f"{n:b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, array) if digit == "1" else result
    return result
