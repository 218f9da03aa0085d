"""The cache, the thread pool and the allocator, mostly seen from other processes."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import sparsa as sa
from sparsa.driver import disk_cache
from sparsa.runtime.linker import ObjectCode

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, sparsa as sa
def band(n):
    return sa.assemble([np.arange(n + 1, dtype="i4"), np.arange(n, dtype="i4")], np.ones(n), shape=(n, n), format="csr")
"""
PRODUCT = "print((band(100_000) @ np.ones(100_000)).sum(), 'xdsl' in sys.modules)"


def python(code, **environment):
    paths = os.pathsep.join([str(Path(sa.__file__).parents[1]), str(Path(__file__).parents[1])])
    settings = {**os.environ, "PYTHONPATH": paths, **{name: str(value) for name, value in environment.items()}}
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        env=settings,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_disk_cache(tmp_path):
    folder = tmp_path / "cache"
    with ThreadPoolExecutor(3) as racers:
        outputs = list(racers.map(lambda _: python(PRODUCT, SPARSA_CACHE_DIR=folder), range(3)))
    assert [output[0] for output in outputs] == ["100000.0"] * 3
    assert python(PRODUCT, SPARSA_CACHE_DIR=folder) == ["100000.0", "False"]
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-100])
    assert python(PRODUCT, SPARSA_CACHE_DIR=folder) == ["100000.0", "True"]


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert python(PRODUCT, SPARSA_CACHE_DIR=tmp_path / "file" / "cache")[0] == "100000.0"


def test_the_cache_is_capped_and_distrusts_shared_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARSA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 10_000)
    code = ObjectCode(bytes(1000), (), (), {})
    for number in range(200):
        disk_cache.store(str(number), code)
    assert len(list(tmp_path.iterdir())) < 80
    assert disk_cache.load("199") == code
    for entry in tmp_path.iterdir():
        entry.chmod(0o666)
    assert disk_cache.load("199") is None


def test_python_threads_compile_and_call_at_once():
    source = sp.random_array((900, 900), density=0.05, format="csr", rng=0)

    def work(number):
        dtype = (np.float32, np.float64, np.complex64, np.complex128)[number % 4]
        A, x = sa.asarray(source.astype(dtype)), np.full(900, number + 1, dtype)
        return all(np.allclose(A @ x, source @ x, rtol=1e-4) for _ in range(50))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


def test_fork_after_a_threaded_kernel():
    code = """
        A, x = band(500_000), np.ones(500_000)
        A @ x
        if os.fork() == 0:
            os._exit(int((A @ x).sum() != 500_000))
        print(os.wait()[1], (A @ x).sum())
    """
    assert python(code, SPARSA_NUM_THREADS=4) == ["0", "500000.0"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_failed_allocation_on_a_worker_leaves_the_process_usable():
    code = """
        import resource
        def outer(n):
            column = sa.assemble([np.arange(n + 1), np.zeros(n, int)], np.ones(n), shape=(n, 1), format="csr")
            return (column @ column.T).nnz
        outer(1000)
        in_use = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (600 << 20),) * 2)
        for _ in range(3):
            try:
                outer(40_000)
            except MemoryError:
                print("refused")
        print(outer(1000))
    """
    assert python(code, SPARSA_NUM_THREADS=2) == ["refused"] * 3 + ["1000000"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_many_sparse_results_leave_memory_flat():
    code = """
        A, B = band(20), band(20).T
        def resident_after(calls):
            for _ in range(calls):
                A + B
            return int(open("/proc/self/statm").read().split()[1])
        before = resident_after(1000)
        print(resident_after(200_000) - before)
    """
    assert int(python(code)[0]) < 100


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
            return sa.assemble(levels, values, shape=S.shape, format="csr")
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
        for seed in range({len(disabled) * 100 + 1000}, {len(disabled) * 100 + 1012}):
            random_kernels.check_random_kernel(seed)
        print("clean")
    """
    assert python(code, SPARSA_CHECK=1, SPARSA_DISABLE_FEATURES=disabled) == ["clean"]


def test_the_checked_mode_catches_a_stray_read():
    code = """
        coordinates = np.zeros(1, "i4")
        A = sa.assemble([np.arange(2, dtype="i4"), coordinates], [1.0], shape=(1, 1), format="csr")
        coordinates[0] = 3
        try:
            A @ np.ones(1)
        except RuntimeError as error:
            print(error)
    """
    assert " ".join(python(code, SPARSA_CHECK=1)) == "'memref.load' is out of bounds"
