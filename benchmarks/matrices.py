"""The matrices of the race, and the operands that go with each."""

from functools import cached_property
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

WIDTHS = (4, 32, 50, 128)
SDDMM_WIDTH = 32
MOST_PRODUCTS = 6e7
MOST_DENSE_ELEMENTS = 4e7

HELD_OUT = {"e30r4000", "lp_maros_r7", "10x-mouse-brain", "rajat01", "grid3d-2e5", "uniform-1e5", "powerlaw-3e6"}
"""Left out of the runs by which the planner's thresholds were chosen."""


def grid(side, dimensions):
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = line
    for _ in range(dimensions - 1):
        matrix = sp.kronsum(matrix, line)
    return matrix


def block_fem(side, unknowns=3):
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kron(sp.kron(line, line, format="csr"), np.ones((unknowns, unknowns)), format="csr")


def uniform(rows, per_row):
    return sp.random_array((rows, rows), density=per_row / rows, rng=np.random.default_rng(0))


def power_law(rows, per_row):
    rng = np.random.default_rng(0)
    ends = [rng.permutation(rows)[(rows * rng.random(rows * per_row) ** 3).astype(int)] for _ in range(2)]
    return sp.coo_array((np.ones(rows * per_row), tuple(ends)), (rows, rows))


GENERATED = {
    "grid2d-1e3": lambda: grid(15, 2),
    "uniform-1e4": lambda: uniform(1000, 10),
    "uniform-1e5": lambda: uniform(10_000, 10),
    "grid3d-2e5": lambda: grid(31, 3),
    "fem-1e6": lambda: block_fem(111),
    "powerlaw-5e5": lambda: power_law(60_000, 8),
    "uniform-2e6": lambda: uniform(200_000, 10),
    "powerlaw-3e6": lambda: power_law(300_000, 10),
    "grid2d-1e7": lambda: grid(1415, 2),
}


def available(data):
    return [*GENERATED, *sorted(path.name.split(".")[0] for path in Path(data).glob("matrices/*.mtx.gz"))]


def load(name, data, scratch):
    """The pattern of a matrix, as canonical CSR."""
    kept = Path(scratch) / f"{name}.npz"
    if not kept.exists():
        source = (
            GENERATED[name]()
            if name in GENERATED
            else scipy.io.mmread(Path(data) / f"matrices/{name}.mtx.gz", spmatrix=False)
        )
        matrix = sp.csr_array(source)
        matrix.sum_duplicates()
        sp.save_npz(kept, sp.csr_array((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape), False)
    return sp.load_npz(kept)


class Case:
    """The same operands in every process."""

    def __init__(self, pattern, dtype, index_type):
        self.dtype, self.index_type = np.dtype(dtype), np.dtype(index_type)
        self.A = self._typed(sp.csr_array((self.dense(pattern.nnz), pattern.indices, pattern.indptr), pattern.shape))
        self.rows, self.columns = self.A.shape
        self.x, self.y = self.dense(self.columns), self.dense(self.rows)
        self.widths = [k for k in WIDTHS if k * max(self.A.shape) <= MOST_DENSE_ELEMENTS]
        self.has_sddmm = SDDMM_WIDTH in self.widths
        self.has_product = np.square(np.bincount(self.A.indices).astype(float)).sum() <= MOST_PRODUCTS

    def dense(self, *shape):
        values = np.random.default_rng(shape).random(shape) + 0.5
        return (values * (1 + 0.5j) if self.dtype.kind == "c" else values).astype(self.dtype)

    def _typed(self, matrix):
        matrix.indices, matrix.indptr = matrix.indices.astype(self.index_type), matrix.indptr.astype(self.index_type)
        return matrix

    @cached_property
    def B(self):
        """A with its rows moved down by one: its pattern overlaps A's where the matrix has structure."""
        return self._typed(self.A[np.roll(np.arange(self.rows), 1)])

    @cached_property
    def At(self):
        return self._typed(self.A.T.tocsr())

    @cached_property
    def triplets(self):
        entries, order = self.A.tocoo(), np.random.default_rng(0).permutation(self.A.nnz)
        return (
            entries.row[order].astype(self.index_type),
            entries.col[order].astype(self.index_type),
            entries.data[order],
        )

    def factors(self):
        return self.dense(self.rows, SDDMM_WIDTH), self.dense(self.columns, SDDMM_WIDTH)[::-1].copy()
