"""Python threads, forks, spawned processes and the end of the interpreter."""

import multiprocessing
import operator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import scipy.sparse as sp
from processes import python

import sparsa as sa


def test_eight_threads_import_compile_and_call_at_once(tmp_path):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-4)
        def work(number):
            if number % 4 == 3:
                text = f"func.func @f() -> i32 {{ %x = arith.constant {number} : i32 return %x : i32 }}"
                return sa.compile(text).f() == number
            A, x = band(50_000), np.full(50_000, number, ("f4", "f8", "c16")[number % 4])
            return all((A @ x == x).all() and (A + A).nnz == 50_000 for _ in range(30))
        with ThreadPoolExecutor(8) as pool:
            print(all(pool.map(work, range(8))))
    """
    assert python(code, SPARSA_CACHE_DIR=tmp_path, SPARSA_NUM_THREADS=3) == ["True"]


def test_forks_while_another_thread_runs_kernels_or_is_inside_llvm():
    code = """
        from llvmlite.binding.ffi import lib
        A, x = band(500_000), np.ones(500_000)
        A @ x
        def keep_busy():
            while True:
                with lib._lock:
                    A @ x
                time.sleep(1e-4)
        threading.Thread(target=keep_busy, daemon=True).start()
        for _ in range(5):
            if os.fork() == 0:
                os._exit(int((A @ x).sum() != 500_000 or sa.compile("func.func @f() { return }").f() is not None))
            print(os.wait()[1])
    """
    assert python(code, SPARSA_NUM_THREADS=4) == ["0"] * 5


def test_arrays_go_to_and_from_a_spawned_process():
    source = sp.random_array((2000, 2000), density=0.01, format="csr", rng=0)
    A = sa.asarray(source)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        product, total = pool.submit(operator.matmul, A, np.ones(2000)), pool.submit(operator.add, A, A)
        np.testing.assert_allclose(product.result(), source @ np.ones(2000))
        assert (total.result().to_scipy() != source * 2).nnz == 0


def test_the_interpreter_ends_with_results_alive_and_kernels_running():
    code = """
        import atexit
        A = band(200_000)
        kept = [A + A]
        kept.append(kept)
        def forever(B):
            while True:
                B + B
        row = sa.assemble([[0, 10**6], np.arange(10**6)], np.ones(10**6), shape=(1, 10**6), format="csr")
        def long(B):
            sa.einsum("ij,ik->i", B, B, semiring="min_plus")
        long(band(2).astype(float)), long(row[:, :2])
        for target, operand in ((forever, A), (forever, band(1000)), (long, row)):
            threading.Thread(target=target, args=(operand,), daemon=True).start()
        time.sleep(0.2)
        atexit.register(lambda: print((A + A).nnz))
    """
    assert python(code, SPARSA_NUM_THREADS=4) == ["200000"]


def test_a_signal_handler_may_call_a_kernel():
    code = """
        A, x, sums = band(300_000), np.ones(300_000), []
        A @ x
        signal.signal(signal.SIGALRM, lambda *_: sums.append((A @ x).sum()))
        row = sa.assemble([[0, 40_000], np.arange(40_000)], np.ones(40_000), shape=(1, 40_000), format="csr")
        def long(B):
            return sa.einsum("ij,ik->i", B, B, semiring=sa.Semiring(np.add, np.minimum))[0]
        long(row[:, :2])
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        print(long(row))
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(*set(sums))
    """
    assert python(code, SPARSA_NUM_THREADS=2) == ["1600000000.0", "300000.0"]
