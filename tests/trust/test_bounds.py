"""Generated code stays inside its buffers."""

import pytest
from processes import python


def test_operands_may_end_at_an_unreadable_page():
    code = """
        import ctypes, mmap, scipy.sparse as sp
        def at_the_edge(array):
            size = -(-max(array.nbytes, 1) // mmap.PAGESIZE) * mmap.PAGESIZE
            pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + size), mmap.PAGESIZE, 0) == 0
            placed = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
            placed[...] = array
            return placed
        def placed(S):
            *levels, values = map(at_the_edge, (S.indptr, S.indices, S.data))
            return sa.assemble(levels, values, shape=S.shape, format="csr", copy=False)
        for density in (0, 0.3, 1):
            S, T = (sp.random_array((19, 19), density=density, format="csr", rng=seed) for seed in (0, 1))
            A, B, x, X = placed(S), placed(T), at_the_edge(np.ones(19)), at_the_edge(np.ones((19, 7)))
            F = A.asformat("(i, j) -> (i : dense, j : diagonals[8])")
            ours = A @ x, F @ x, A @ X, A.sum(axis=1), A + B, A * B, A @ B, sa.einsum("ij,ik,jk->ij", A, X, X)
            theirs = S @ x, S @ x, S @ X, S.sum(axis=1), S + T, S * T, S @ T, S * 7
            print(all(np.isclose(mine.sum(), other.sum()) for mine, other in zip(ours, theirs)))
    """
    assert python(code) == ["True"] * 3


@pytest.mark.parametrize("disabled", ["", "avx512", "avx fma f16c"])
def test_random_kernels_in_checked_mode_with_threads_forced(disabled):
    code = f"""
        import random_kernels, random_plans
        random_plans.force_threads()
        random_plans.skip_optimization()
        for seed in range({len(disabled) * 100 + 1000}, {len(disabled) * 100 + 1008}):
            random_kernels.check_random_kernel(seed)
        print("clean")
    """
    assert python(code, SPARSA_CHECK=1, SPARSA_DISABLE_FEATURES=disabled) == ["clean"]


def test_the_checked_mode_catches_a_stray_read():
    code = """
        coordinates = np.zeros(1, "i4")
        A = sa.assemble([np.arange(2, dtype="i4"), coordinates], np.ones(1), shape=(1, 1), format="csr", copy=False)
        coordinates[0] = 3
        try:
            A @ np.ones(1)
        except RuntimeError as error:
            print(error)
    """
    assert " ".join(python(code, SPARSA_CHECK=1)) == "'memref.load' is out of bounds"


def test_scipy_may_change_a_shared_matrix_with_its_own_methods():
    code = """
        import random_plans, scipy_edits
        random_plans.skip_optimization()
        for format, count in (("csr", None), ("bsr", 3), ("coo", 3)):
            scipy_edits.compute_after_edits(format, list(scipy_edits.OPERATIONS)[:count])
        print("clean")
    """
    assert python(code, SPARSA_CHECK=1) == ["clean"]
