"""The one rule for a result's format. `docs/arrays.md` states it."""

from __future__ import annotations

from collections.abc import Sequence

from sparsa.array.kind import INT32_LIMIT, Kind
from sparsa.array.program import Subscripts
from sparsa.formats.encoding import Encoding, coordinate_list, plain
from sparsa.formats.levels import LevelType
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense

Indexed = tuple[Kind, Subscripts]


def sized(encoding: Encoding, shape: Sequence[int], kinds: Sequence[Kind]) -> Encoding:
    """Fills in open widths: 32 bits, unless the shape or an operand takes 64."""
    inherited = [kind.encoding for kind in kinds if kind.encoding is not None and kind.is_canonical]
    pos_width = max([32, *(other.pos_width for other in inherited)])
    crd_width = 64 if max(shape, default=0) > INT32_LIMIT else max([32, *(other.crd_width for other in inherited)])
    return encoding.with_widths(encoding.pos_width or pos_width, encoding.crd_width or crd_width)


def natural_encoding(
    operands: Sequence[Indexed], result: Subscripts, shape: Sequence[int], unites: bool
) -> Encoding | None:
    """None stands for an ndarray. With `unites`, the result is nonzero wherever any one operand is."""
    sparse = [(kind, loops) for kind, loops in operands if kind.is_sparse]
    if not sparse or (unites and len(sparse) < len(operands)) or all(loop is None for loop in result):
        return None
    for kind, loops in sparse:
        if _has_same_dimensions(loops, result) and (encoding := kind.encoding) is not None:
            encoding = encoding.transposed([loops.index(loop) for loop in result]) if loops != result else encoding
            # Another operand may bring more entries than a level of fixed capacity holds.
            if not (unites and len(operands) > 1 and any(level.type.parameters for level in encoding.levels)):
                return encoding
    kinds = [kind for kind, _ in sparse]
    dims = _sparse_dims(sparse, result)
    has_dense_root = any(_levels(kind)[0].full for kind in kinds)
    if len(dims) < 2 and all(kind.ndim > 1 for kind in kinds):
        is_affordable = has_dense_root or len(sparse) < len(operands)
        if dims and is_affordable and shape[dims[0]] <= INT32_LIMIT:
            return None
    if not dims:
        return None
    types: list[LevelType] = [Compressed()] * len(dims)
    if len(dims) > 1 and has_dense_root and shape[dims[0]] <= INT32_LIMIT:
        types[0] = Dense()
    elif len(dims) == len(result) and any(level.extends_parent for level in _levels(kinds[0])):
        types = coordinate_list(len(dims))
    rest = [dim for dim in range(len(result)) if dim not in dims]
    return sized(plain([*types, *[Dense()] * len(rest)], [*dims, *rest]), shape, kinds)


def _levels(kind: Kind) -> list[LevelType]:
    return [level.type for level in kind.encoding.levels] if kind.encoding else []


def _has_same_dimensions(loops: Subscripts, result: Subscripts) -> bool:
    if None in loops or None in result:
        return False
    return len(loops) == len(result) == len(set(loops)) and set(loops) == set(result)


def _sparse_dims(sparse: Sequence[Indexed], result: Subscripts) -> list[int]:
    """The result's dimensions that sparse operands give, in the order of their levels where those agree."""
    chains = [[loops[dim] for dim in kind.encoding.dim_order] for kind, loops in sparse if kind.encoding]
    after: dict[int | None, set[int | None]] = {loop: set() for chain in chains for loop in chain if loop is not None}
    for chain in chains:
        for depth, loop in enumerate(chain):
            after.get(loop, set()).update(set(chain[depth + 1 :]) - {None})
    for middle in after:
        for later in after.values():
            if middle in later:
                later |= after[middle]
    dims = [dim for dim, loop in enumerate(result) if loop in after]
    return sorted(dims, key=lambda dim: sum(_precedes(after, result[other], result[dim]) for other in dims))


def _precedes(after: dict[int | None, set[int | None]], first: int | None, second: int | None) -> bool:
    return second in after[first] and first not in after[second]
