import warnings

import scipy.sparse as sp
import torch

warnings.filterwarnings("ignore", message="Sparse")


def tensor(matrix):
    return torch.sparse_csr_tensor(*map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data)), matrix.shape)


def kernels(case):
    A, B, x = tensor(case.A), tensor(case.B), torch.from_numpy(case.x)
    yield "spmv", lambda: torch.mv(A, x)
    yield "spmv optimized", lambda: torch.mv(A, x)
    for width in case.widths:
        X = torch.from_numpy(case.dense(case.columns, width))
        yield f"spmm {width}", lambda X=X: A @ X
    if case.has_sddmm:
        U, V = map(torch.from_numpy, case.factors())

        def sddmm():
            result = torch.sparse.sampled_addmm(A, U, V.T, beta=0)
            result.values().mul_(A.values())
            return result

        yield "sddmm", sddmm
    yield "add", lambda: A + B


def read(result):
    if result.layout != torch.sparse_csr:
        return result.numpy()
    return sp.csr_array((result.values(), result.col_indices(), result.crow_indices()), tuple(result.shape))
