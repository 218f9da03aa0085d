import numpy as np
import scipy.sparse as sp


def kernels(case):
    A, B = case.A, case.B
    yield "spmv", lambda: A @ case.x
    yield "spmv optimized", lambda: A @ case.x
    yield "spmv transposed", lambda: A.T @ case.y
    for width in case.widths:
        X = case.dense(case.columns, width)
        yield f"spmm {width}", lambda X=X: A @ X
    if case.has_sddmm:
        (U, V), rows = case.factors(), np.repeat(np.arange(case.rows), np.diff(A.indptr))

        def sddmm():
            return sp.csr_array((A.data * np.einsum("ek,ek->e", U[rows], V[A.indices]), A.indices, A.indptr), A.shape)

        yield "sddmm", sddmm
    if case.has_product:
        At = case.At

        def product():
            result = A @ At
            result.sort_indices()
            return result

        yield "spgemm", product
        yield "spgemm unsorted", lambda: A @ At
    yield "add", lambda: A + B
    yield "multiply", lambda: A * B
    yield "to csc", A.tocsc
    rows, columns, values = case.triplets
    yield "triplets", lambda: sp.csr_array((values, (rows, columns)), A.shape)
    yield "row sums", lambda: A.sum(axis=1)


def read(result):
    return result
