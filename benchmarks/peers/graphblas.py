import graphblas as gb


def matrix(source):
    return gb.Matrix.from_csr(source.indptr, source.indices, source.data, ncols=source.shape[1])


def finished(expression, **options):
    return expression.new(**options).wait()


def kernels(case):
    A, B, x, y = matrix(case.A), matrix(case.B), gb.Vector.from_dense(case.x), gb.Vector.from_dense(case.y)
    yield "spmv", lambda: finished(A @ x)
    yield "spmv optimized", lambda: finished(A @ x)
    yield "spmv transposed", lambda: finished(A.T @ y)
    for width in case.widths:
        X = gb.Matrix.from_dense(case.dense(case.columns, width))
        yield f"spmm {width}", lambda X=X: finished(A @ X)
    if case.has_sddmm:
        U, V = map(gb.Matrix.from_dense, case.factors())
        yield "sddmm", lambda: finished(A.ewise_mult((U @ V.T).new(mask=A.S)))
    if case.has_product:
        At = matrix(case.At)
        yield "spgemm", lambda: finished(A @ At)
    yield "add", lambda: finished(A.ewise_add(B))
    yield "multiply", lambda: finished(A.ewise_mult(B))
    yield "to csc", lambda: finished(A.T).T
    rows, columns, values = case.triplets
    rows, columns, sizes = rows.astype("uint64"), columns.astype("uint64"), {"nrows": case.rows, "ncols": case.columns}
    yield "triplets", lambda: gb.Matrix.from_coo(rows, columns, values, dup_op=gb.binary.plus, **sizes).wait()
    yield "row sums", lambda: finished(A.reduce_rowwise())


def read(result):
    return result.to_dense(0) if isinstance(result, gb.Vector) else gb.io.to_scipy_sparse(result)
