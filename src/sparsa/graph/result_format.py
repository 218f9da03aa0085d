"""The one rule for a result's format. `docs/arrays.md` states it."""

from collections.abc import Sequence
from dataclasses import replace

from sparsa.backend.target import host
from sparsa.formats.encoding import Encoding, coordinate_list, plain
from sparsa.formats.levels import LevelType
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.graph.kind import INT32_LIMIT, Kind
from sparsa.graph.nodes import Node
from sparsa.graph.operations import Subscripts

Indexed = tuple[Kind, Subscripts]


def sized(encoding: Encoding, shape: Sequence[int], kinds: Sequence[Kind]) -> Encoding:
    """Fills in open widths: 32 bits, unless the shape or an operand takes 64."""
    inherited = [kind.encoding for kind in kinds if kind.encoding is not None and kind.is_canonical]
    pos_width = max([32, *(other.pos_width for other in inherited)])
    crd_width = 64 if max(shape, default=0) > INT32_LIMIT else max([32, *(other.crd_width for other in inherited)])
    return encoding.with_widths(encoding.pos_width or pos_width, encoding.crd_width or crd_width)


def natural_encoding(
    sparse: Sequence[Indexed], result: Subscripts, shape: Sequence[int], has_dense: bool, may_grow: bool
) -> Encoding | None:
    """The format of a nest's result, or None for an ndarray.

    `sparse` are the operands whose entries the result's follow from. `has_dense` says that a dense operand takes part,
    and `may_grow` that the result may have entries where one of `sparse` has none.
    """
    if not sparse or all(loop is None for loop in result):
        return None
    for kind, loops in sparse:
        if _has_same_dimensions(loops, result) and kind.encoding is not None:
            encoding = _unpadded(kind.encoding)
            encoding = encoding.transposed([loops.index(loop) for loop in result]) if loops != result else encoding
            # Another operand may bring more entries than a level of fixed capacity holds.
            if not (may_grow and any(level.type.parameters for level in encoding.levels)):
                return encoding
    kinds = [kind for kind, _ in sparse]
    dims = _sparse_dims(sparse, result)
    has_dense_root = any(_levels(kind)[0].full for kind in kinds)
    if len(dims) < 2 and all(kind.ndim > 1 for kind in kinds):
        is_affordable = has_dense_root or has_dense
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


def stores_zeros(encoding: Encoding, shape: Sequence[int]) -> bool:
    """Whether the format stores cells beside the entries that it is given."""
    for level in reversed(encoding.levels):
        if not level.type.full:
            return bool(level.type.parameters)
        if level.size(shape) > 1:
            return True
    return False


def alike(model: Encoding, shape: Sequence[int], dims: Sequence[int], affordable: int = 0) -> Encoding:
    """A format of the model's family for another shape: COO, CSF, or CSF under one dense level.

    A long dense level is taken only up to the extent `affordable`.
    """
    types: list[LevelType] = [Compressed()] * len(dims)
    if model.levels[0].type.full:
        if len(dims) > 1 and shape[dims[0]] <= max(affordable, host().tuning.smallest_hypersparse_extent):
            types[0] = Dense()
    elif any(level.type.extends_parent for level in model.levels):
        types = coordinate_list(len(dims))
    crd_width = 64 if max(shape) > INT32_LIMIT else max(model.crd_width, 32)
    return plain(types, dims).with_widths(max(model.pos_width, 32), crd_width)


def in_family_of(model: Node, shape: Sequence[int], dims: Sequence[int] | None = None) -> Encoding:
    """`alike` for a result that can afford a first level as long as the model's. `dims` default to the model's."""
    order = model.encoding.dim_order
    return alike(model.encoding, shape, order if dims is None else dims, model.shape[order[0]])


def unblocked(
    encoding: Encoding, shape: Sequence[int], dims: Sequence[int] | None = None, keeps_dense: bool = False
) -> Encoding:
    """The nearest format with one level a dimension, in the order `dims`. The last is sparse unless `keeps_dense`."""
    dims = encoding.dim_order if dims is None else tuple(dims)
    encoding = _unpadded(encoding)
    last = encoding.levels[-1].type
    if not encoding.is_blocked and not last.parameters and (keeps_dense or not last.full):
        if dims == encoding.dim_order:
            return encoding
        if encoding.is_dense:
            return replace(encoding, levels=plain([Dense()] * len(dims), dims).levels)
    return alike(encoding, shape, dims, 4 * shape[encoding.dim_order[0]])


def _unpadded(encoding: Encoding) -> Encoding:
    """Narrow indices belong to the padded layout, and are not handed on."""
    if not encoding.is_padded:
        return encoding
    return encoding.unpadded().with_widths(max(encoding.pos_width, 32), max(encoding.crd_width, 32))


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
