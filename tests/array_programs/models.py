"""The right answers, in NumPy. A model takes snapshots of a step's operands, and a pattern rule first its result's."""

from functools import reduce

import numpy as np

from array_programs.program import namespace
from array_programs.snapshots import Mismatch, differs

ANNIHILATING_OPERANDS = {np.multiply: (0, 1), np.divide: (0,), np.floor_divide: (0,)}
SEMIRINGS = {
    "min_plus": (np.minimum, np.add, np.inf),
    "max_plus": (np.maximum, np.add, -np.inf),
    "max_times": (np.maximum, np.multiply, 0),
    "or_and": (np.logical_or, np.logical_and, False),
}


def as_numpy(template):
    """The model of code that means the same for NumPy arrays."""

    def model(*operands):
        values = {f"operand{number}": operand.values for number, operand in enumerate(operands)}
        return eval(template.format(*values), namespace() | values)

    return model


def unchanged(array):
    return np.asarray(array.values)


def _annihilated(ufunc, operands, result):
    zeros = [operands[number].absent_zeros for number in ANNIHILATING_OPERANDS.get(ufunc, ())]
    return np.where(reduce(np.logical_or, zeros), np.zeros_like(result), result) if zeros else result


def elementwise(ufunc, template):
    return lambda *operands: _annihilated(ufunc, operands, as_numpy(template)(*operands))


def _writeable_copy(array):
    copy = array.values.copy()
    copy.flags.writeable = array.is_writeable
    return copy


def written_out(ufunc):
    """`ufunc(left, right, out=out)`."""

    def model(out, left, right):
        return _annihilated(ufunc, (left, right), ufunc(left.values, right.values, out=_writeable_copy(out)))

    return model


def in_place(ufunc):
    """An operator such as `+=`, which rebinds a sparse array or a scalar."""

    def model(left, right):
        if left.is_sparse or not isinstance(left.values, np.ndarray):
            return _annihilated(ufunc, (left, right), ufunc(left.values, right.values))
        return written_out(ufunc)(left, left, right)

    return model


def at_set(array, key, values):
    result = np.array(array.values)
    result[key.values] = values.values
    return result


def item_assignment(array, key, values):
    result = _writeable_copy(array)
    result[key.values] = values.values
    return result


def at_add(array, key, values):
    """As `x[key] += values`, but repeated indices add up, and any integers go with any others, as in `np.add.at`."""
    result, addends = np.array(array.values), values.values
    if result.dtype.kind in "biu" and np.asarray(addends).dtype.kind in "biu":
        # Python's own integers must fit, while NumPy's wrap around.
        is_python = type(addends) in (int, list)
        addends = np.asarray(addends, result.dtype) if is_python else np.asarray(addends).astype(result.dtype)
    result[key.values] += addends
    cells = np.arange(array.values.size).reshape(array.values.shape)[key.values]
    if np.unique(cells).size < np.size(cells):
        result, terms = np.array(array.values), np.zeros(cells.shape, result.dtype)
        terms += addends
        np.add.at(result.reshape(-1), cells.ravel(), terms.ravel())
    return result


def _spread(cells, own, labels):
    """A view with one axis for each of `labels`, where `own` names the axes that it has."""
    distinct = "".join(label for label in labels if label in own)
    cells = np.einsum(f"{own}->{distinct}", cells)
    return np.expand_dims(cells, [axis for axis, label in enumerate(labels) if label not in own])


def _terms(subscripts, multiply, values, patterns):
    """Each term of a contraction, whether it is present, and the axes to sum over."""
    inputs, result = subscripts.split("->")
    labels = result + "".join(sorted(set(inputs) - {",", *result}))
    terms, present = (
        reduce(combine, [_spread(np.asarray(x), own, labels) for x, own in zip(arrays, inputs.split(","))])
        for combine, arrays in ((multiply, values), (np.logical_and, patterns))
    )
    return terms, present, tuple(range(len(result), len(labels)))


def product(template, subscripts, skips_dense_zeros=False):
    """A sum of products, in which an absent zero annihilates."""

    def model(*operands):
        result = as_numpy(template)(*operands)
        if all(np.isfinite(x.values).all() for x in operands) or not any(x.is_sparse for x in operands):
            return result
        values = [np.asarray(x.values, result.dtype) for x in operands]
        skips = skips_dense_zeros and any(x.format not in (None, "dense") for x in operands)
        skips = skips and all(x.fill == 0 for x in operands)
        patterns = [x.values != 0 if skips and not x.is_sparse else ~x.absent_zeros for x in operands]
        terms, present, axes = _terms(subscripts, np.multiply, values, patterns)
        return np.sum(terms, axes, result.dtype, where=present).reshape(result.shape)

    return model


def masked(unmasked, complement):
    def model(left, right, mask):
        result = unmasked(left, right)
        return np.where((mask.values != 0) != complement, result, np.zeros_like(result))

    return model


def _edges(array):
    """A cell that only fills up its block is no edge."""
    return array.pattern & differs(array.values, array.fill) if array.has_blocks else array.pattern


def semiring_product(name, subscripts):
    add, multiply, zero = SEMIRINGS[name]

    def model(*operands):
        terms, present, axes = _terms(subscripts, multiply, [x.values for x in operands], [_edges(x) for x in operands])
        identity = -np.inf if name == "max_times" else zero
        folded = add.reduce(terms, axes, where=present, initial=identity)
        return np.where(np.any(present, axes), folded, zero)

    return model


def _mean_dtype(dtype):
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


def stored_reduction(name, axis, keepdims):
    def model(array):
        values, stored, over = array.values, array.pattern, {"axis": axis, "keepdims": keepdims}
        count = np.sum(stored, **over)
        if name == "count":
            return count
        if name == "sum":
            return np.sum(values, where=stored, **over)
        if name == "mean":
            dtype = _mean_dtype(values.dtype)
            return (np.sum(values, dtype=np.result_type(dtype, "f8"), where=stored, **over) / count).astype(dtype)
        ordered = np.sort(values[values == values])
        neutral = ordered[-1 if name == "min" else 0] if ordered.size else 0
        extreme = getattr(np, name)(values, where=stored, initial=neutral, **over)
        return np.where(count > 0, extreme, values.dtype.type(array.fill))

    return model


def stored_map(template):
    def model(array):
        mapped = np.asarray(as_numpy(template)(array))
        fill = np.asarray(array.fill).astype(mapped.dtype)
        if differs(fill, array.fill):
            raise ValueError("the new dtype cannot hold the fill value")
        return np.where(array.pattern, mapped, fill)

    return model


def _require_real(array):
    if array.values.dtype.kind == "c":
        raise TypeError("complex numbers have no order")


def softmax(axis):
    def model(array):
        _require_real(array)
        scores, over = array.values.astype(np.float64), {"axis": axis, "keepdims": True, "where": array.pattern}
        weights = np.exp(scores - np.max(scores, initial=-np.inf, **over))
        return np.where(array.pattern, weights / np.sum(weights, **over), 0).astype(_mean_dtype(array.values.dtype))

    return model


def topk(k, axis, largest):
    """Gives the model and the pattern rule."""

    def kept(_, array):
        ranks = np.unique(array.values, return_inverse=True)[1].reshape(array.values.shape)
        order = np.lexsort([-ranks if largest else ranks, ~array.pattern], axis)
        return array.pattern & (np.argsort(order, axis) < k)

    def model(array):
        _require_real(array)
        return np.where(kept(None, array), array.values, array.values.dtype.type(array.fill))

    return model, kept


def same_pattern(_, array):
    return array.stored


def unlike_fill(result, *_):
    """The rule of comparisons and of `prune`."""
    needed = differs(result.values, result.fill)
    idle = np.setdiff1d(result.blocks[result.stored], result.blocks[needed])
    if idle.size and "structured" not in result.format and ":" not in result.format[:2]:
        raise Mismatch("pattern", f"{idle.size} entries or blocks of a {result.format} array hold only the fill value")
    return needed


def ufunc_pattern(ufunc):
    def rule(result, *operands):
        if result.values.dtype == bool:
            return unlike_fill(result)
        sparse = [x for x in operands if x.is_sparse and x.format != "dense"]
        if ufunc is np.multiply and (factors := [x.stored for x in sparse if x.fill == 0]):
            return reduce(np.logical_and, factors)
        if ufunc.nin == 1 or ufunc in (np.add, np.subtract, np.maximum, np.minimum):
            return reduce(np.logical_or, [x.stored for x in sparse])
        return None

    return rule


def erased_pattern(_, array, key, values):
    """Setting cells to the fill value removes their entries."""
    if np.ndim(values.values) or differs(np.asarray(values.values), array.fill):
        return None
    pattern = array.pattern.copy()
    pattern[key.values] = False
    return pattern


def kron_pattern(_, *factors):
    if any(x.fill != 0 or x.format == "dense" for x in factors):
        return None
    return np.kron(*(x.stored if x.is_sparse else x.values != 0 for x in factors))
