"""MLIR 22's sparsifier. A name that comes twice counts by its faster pipeline."""

import numpy as np
import scipy.sparse as sp

from benchmarks.mlir_kernels import calls


def kernels(case):
    def named(name, subscripts, operands, shape=None, op="mulf"):
        levels = [None if isinstance(x, np.ndarray) else "dc" for x in operands] + [None if shape else "dc"]
        operands = [x if isinstance(x, np.ndarray) else (x.shape, (x.indptr, x.indices, x.data)) for x in operands]
        return [(name, call) for call in calls(subscripts, levels, operands, shape, case.dtype, case.index_type, op)]

    A = case.A
    for name in ("spmv", "spmv optimized"):
        yield from named(name, "ij,j->i", [A, case.x], (case.rows,))
    yield from named("spmv transposed", "ij,i->j", [A, case.y], (case.columns,))
    for width in case.widths:
        yield from named(f"spmm {width}", "ij,jk->ik", [A, case.dense(case.columns, width)], (case.rows, width))
    if case.has_sddmm:
        yield from named("sddmm", "ij,ik,jk->ij", [A, *case.factors()])
    if case.has_product:
        yield from named("spgemm", "ij,jk->ik", [A, case.At])
    yield from named("add", "ij,ij->ij", [A, case.B], op="addf")
    yield from named("multiply", "ij,ij->ij", [A, case.B])
    yield from named("row sums", "ij->i", [A], (case.rows,))


def read(result):
    if isinstance(result, np.ndarray):
        return result
    shape, (positions, coordinates, values) = result.shape_and_buffers()
    return sp.csr_array((values, coordinates, positions), shape)
