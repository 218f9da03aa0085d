import sparsa as sa


def kernels(case):
    A, B, x, y = sa.asarray(case.A), sa.asarray(case.B), case.x, case.y
    yield "spmv", lambda: A @ x
    yield "spmv transposed", lambda: A.T @ y
    for width in case.widths:
        X = case.dense(case.columns, width)
        yield f"spmm {width}", lambda X=X: A @ X
    if case.has_sddmm:
        U, V = case.factors()
        yield "sddmm", lambda: sa.einsum("ij,ik,jk->ij", A, U, V)
    if case.has_product:
        At = sa.asarray(case.At)
        yield "spgemm", lambda: A @ At
    yield "add", lambda: A + B
    yield "multiply", lambda: A * B
    yield "to csc", lambda: A.asformat("csc")
    rows, columns, values = case.triplets
    yield "triplets", lambda: sa.from_coords((rows, columns), values, shape=A.shape, format="csr")
    yield "row sums", lambda: A.sum(axis=1)
    F = sa.optimize(A)
    yield "spmv optimized", lambda: F @ x
    yield "optimize", lambda: sa.optimize(A)


def read(result):
    return result.to_scipy() if isinstance(result, sa.SparseArray) else result
