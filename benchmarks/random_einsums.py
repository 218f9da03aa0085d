"""Random einsums over skewed patterns, beside pairwise SciPy and NumPy products in the best order."""

import itertools
import json
import math
import sys
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

import sparsa as sa
from benchmarks.timing import seconds

EXTENTS = (4, 8, 16, 30, 100, 300, 1000, 3000, 10_000, 30_000)
MOST_DENSE_CELLS, MOST_ENTRIES, MOST_WORK = 1e6, 1e5, 1e7
BUDGET = 0.02


@dataclass
class Operand:
    """An ndarray, or a COO array of SciPy."""

    array: object
    labels: str

    @property
    def entries(self):
        return self.array.nnz if sp.issparse(self.array) else self.array.size


class TooMuchWork(Exception):
    pass


def draw(seed):
    rng = np.random.default_rng(seed)
    letters = list("abcdefg"[: rng.integers(3, 8)])
    extents = {letter: int(rng.choice(EXTENTS)) for letter in letters}
    operands = []
    for _ in range(rng.integers(2, 7)):
        labels = "".join(rng.choice(letters, min(rng.integers(1, 5), len(letters)), replace=False))
        shape = [extents[label] for label in labels]
        if operands and math.prod(shape) <= MOST_DENSE_CELLS and rng.random() < 0.5:
            operands.append(Operand(rng.random(shape), labels))
            continue
        count = int(min(MOST_ENTRIES * 10 ** -rng.uniform(0, 1.5), math.prod(shape) * 0.3)) + 1
        coords = tuple((size * rng.random(count) ** rng.choice([1, 1, 3])).astype(np.int64) for size in shape)
        array = sp.coo_array((rng.random(count), coords), shape=shape)
        array.sum_duplicates()
        operands.append(Operand(array, labels))
    used = sorted({label for operand in operands for label in operand.labels})
    return operands, "".join(rng.permutation(used)[: rng.integers(0, 4)]), extents


def flat(operand, labels, extents):
    if not labels:
        return np.zeros(operand.array.nnz, np.int64)
    return np.ravel_multi_index([operand.array.coords[operand.labels.index(x)] for x in labels], sizes(labels, extents))


def sizes(labels, extents):
    return [extents[label] for label in labels]


def cells(labels, extents):
    return math.prod(sizes(labels, extents))


def unflat(index, labels, extents):
    return np.unravel_index(index, sizes(labels, extents)) if labels else ()


def listed(coords, values, labels, extents):
    """Dense where that is about as small."""
    if not labels:
        return Operand(np.asarray(values.sum()), "")
    array = sp.coo_array((values, tuple(coords)), shape=sizes(labels, extents))
    return Operand(array.toarray() if cells(labels, extents) <= 4 * len(values) else array, labels)


def summed(operand, kept, extents):
    labels = "".join(label for label in operand.labels if label in kept)
    if labels == operand.labels:
        return operand
    if not sp.issparse(operand.array):
        return Operand(np.einsum(f"{operand.labels}->{labels}", operand.array), labels)
    result = listed(
        [operand.array.coords[operand.labels.index(x)] for x in labels], operand.array.data, labels, extents
    )
    if sp.issparse(result.array):
        result.array.sum_duplicates()
    return result


def numbered(index, extent):
    """Indices below a bound that is no larger than their number, that bound, and what each stands for."""
    if extent <= 4 * len(index) + 1000:
        return index, extent, None
    distinct, inverse = np.unique(index, return_inverse=True)
    return inverse, max(len(distinct), 1), distinct


def product(left, right, kept, extents):
    """A product of matrices. Labels that both have and that are kept go with the rows and with the sum."""
    left, right = sorted((left, right), key=lambda operand: not sp.issparse(operand.array))
    shared = "".join(x for x in left.labels if x in right.labels)
    rows = "".join(x for x in left.labels if x in kept)
    columns = "".join(x for x in right.labels if x not in shared)
    if not sp.issparse(left.array):
        if max(cells(rows + columns, extents), cells(left.labels + columns, extents) / 30) > MOST_WORK:
            raise TooMuchWork
        subscripts = f"{left.labels},{right.labels}->{rows}{columns}"
        return Operand(np.einsum(subscripts, left.array, right.array, optimize=True), rows + columns)
    row, height, row_names = numbered(flat(left, rows, extents), cells(rows, extents))
    inner, width = flat(left, shared, extents), cells(columns, extents)
    if not sp.issparse(right.array):
        if max(left.entries, height) * width > MOST_WORK:
            raise TooMuchWork
        dense = right.array.transpose([right.labels.index(x) for x in shared + columns]).reshape(-1, width)
        result = sp.coo_array((left.array.data, (row, inner)), shape=(height, len(dense))).tocsr() @ dense
        if row_names is None:
            return Operand(result.reshape(sizes(rows + columns, extents)), rows + columns)
        row, column = np.repeat(row_names, width), np.tile(np.arange(width), len(row_names))
        values = result[: len(row_names)].ravel()
    else:
        both, depth, _ = numbered(np.r_[inner, flat(right, shared, extents)], cells(shared, extents))
        inner, other = both[: len(inner)], both[len(inner) :]
        column, width, column_names = numbered(flat(right, columns, extents), width)
        second = sp.coo_array((right.array.data, (other, column)), shape=(depth, width)).tocsr()
        if np.diff(second.indptr)[inner].sum() > MOST_WORK:
            raise TooMuchWork
        result = (sp.coo_array((left.array.data, (row, inner)), shape=(height, depth)).tocsr() @ second).tocoo()
        row = result.row if row_names is None else row_names[result.row]
        column, values = result.col if column_names is None else column_names[result.col], result.data
    return listed([*unflat(row, rows, extents), *unflat(column, columns, extents)], values, rows + columns, extents)


def needed(operands, pair, result):
    return result + "".join(x.labels for number, x in enumerate(operands) if number not in pair)


def prepared(operands, result, extents):
    return [summed(x, needed(operands, [number], result), extents) for number, x in enumerate(operands)]


def contracted(operands, pair, result, extents):
    joined = product(*(operands[number] for number in pair), needed(operands, pair, result), extents)
    return [*(x for number, x in enumerate(operands) if number not in pair), joined]


def best_path(operands, result, extents):
    """Tries every pair at each step, and goes on from the three smallest results."""
    beam = [(0, [], prepared(operands, result, extents))]
    for count in range(len(operands), 1, -1):
        options = []
        for (cost, path, waiting), pair in itertools.product(beam, itertools.combinations(range(count), 2)):
            left, right = (waiting[number] for number in pair)
            is_outer = set(left.labels).isdisjoint(right.labels)
            if count > 2 and is_outer and left.entries * right.entries > MOST_ENTRIES:
                continue
            try:
                rest = contracted(waiting, pair, result, extents)
            except TooMuchWork:
                continue
            options.append((cost + rest[-1].entries + sum(waiting[x].entries for x in pair), [*path, pair], rest))
        beam = sorted(options, key=lambda option: option[0])[:3]
    if not beam:
        raise TooMuchWork
    return beam[0][1]


def pairwise(operands, path, result, extents):
    waiting = prepared(operands, result, extents)
    for pair in path:
        waiting = contracted(waiting, pair, result, extents)
    return waiting[0]


def fingerprint(array, labels):
    """A number that changes with any value, and with where it stands."""
    weights = [np.random.default_rng(ord(x)).random(size) + 0.5 for x, size in zip(labels, np.shape(array))]
    if isinstance(array, np.ndarray | np.generic):
        return float(np.einsum(",".join([labels, *labels]) + "->", array, *weights))
    *coords, values = (*array.coords, array.data) if sp.issparse(array) else sa.find(array)
    return float(math.prod((own[index] for own, index in zip(weights, coords)), start=values).sum())


def race(seed):
    """None if the case is too large, or its documented result is a dense array that is."""
    operands, result, extents = draw(seed)
    sparse_labels = {label for x in operands if sp.issparse(x.array) for label in x.labels}
    if len(sparse_labels & set(result)) < 2 and cells(result, extents) > MOST_WORK:
        return None
    try:
        path = best_path(operands, result, extents)
    except TooMuchWork:
        return None
    subscripts = f"{','.join(x.labels for x in operands)}->{result}"
    arrays = [
        sa.asarray(x.array, "csr" if x.array.ndim == 2 else "csf") if sp.issparse(x.array) else x.array
        for x in operands
    ]
    expected = pairwise(operands, path, result, extents)
    got = fingerprint(sa.einsum(subscripts, *arrays), result)
    if not math.isclose(got, fingerprint(expected.array, expected.labels), rel_tol=1e-9):
        sys.exit(f"error: a wrong result for seed {seed}")
    ours = seconds(lambda: sa.einsum(subscripts, *arrays), BUDGET)
    return seed, subscripts, ours, seconds(lambda: pairwise(operands, path, result, extents), BUDGET)


if __name__ == "__main__":
    sa.set_num_threads(1)
    first, count = map(int, sys.argv[1:])
    print(json.dumps(list(itertools.islice(filter(None, map(race, itertools.count(first))), count))))
