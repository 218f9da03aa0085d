"""Allocations that fail, and memory that must stay flat."""

import importlib.util
import sys

import pytest
from processes import python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_each_allocation_of_kernels_and_programs_may_fail():
    code = """
        import failing_allocator, random_plans, scipy_edits
        from programs.mlir_reference import FOLDER
        failing_allocator.install(), random_plans.force_threads(), random_plans.skip_optimization()
        dense = np.random.default_rng(0).random((24, 24)).round()
        A, B = sa.asarray(dense), sa.asarray(dense.T)
        names = ["A.T @ X", "A + A.T", "A @ B", "masked", "lists", "topk", "kron", "bsr(3, 4)"]
        runs = [lambda name=name: scipy_edits.OPERATIONS[name](A, B) for name in names]
        runs.append(lambda: sa.from_coords(np.nonzero(dense)[::-1], 1.0, shape=(10**12, 24), format="dcsr"))
        runs += [sa.compile((FOLDER / f"{name}.mlir").read_text()).main for name in ("insertion", "storage")]
        output = os.dup(1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        counts = [failing_allocator.fail_each_allocation(run) for run in runs]
        assert ((A @ B).todense() == dense @ dense.T).all()
        os.write(output, b"%d %d" % (min(counts), sum(counts)))
    """
    least, total = map(int, python(code))
    assert least > 0 and total > 200


@pytest.mark.skipif(not importlib.util.find_spec("_testcapi"), reason="needs CPython's test module")
def test_python_may_run_out_while_results_are_wrapped():
    code = """
        import _testcapi
        A, failures = band(5000), 0
        A + A, A * 2
        before = pages(1)
        for number in [*range(20)] * 100:
            try:
                _testcapi.set_nomemory(number, number + 1)
                A + A, A * 2
                _testcapi.remove_mem_hooks()
            except MemoryError:
                _testcapi.remove_mem_hooks()
                failures += 1
        print(failures > 500, pages(1) - before < 1 << 20, (A + A).sum())
    """
    assert python(code, SPARSA_NUM_THREADS=1) == ["True", "True", "10000.0"]


def test_a_real_shortage_on_the_workers():
    code = """
        def outer(n):
            column = sa.assemble([np.arange(n + 1), np.zeros(n, int)], np.ones(n), shape=(n, 1), format="csr")
            return (column @ column.T).nnz
        outer(1000)
        allow_only(400 << 20)
        for _ in range(2):
            try:
                outer(40_000)
            except MemoryError:
                print("refused")
        print(outer(1000))
    """
    assert python(code, SPARSA_NUM_THREADS=2) == ["refused"] * 2 + ["1000000"]


def test_kept_buffers_make_room_and_threads_that_cannot_start_are_done_without():
    code = """
        def dense(megabytes):
            return sa.zeros((megabytes << 17,), format="csf").todense().size >> 17
        A, x = band(200_000), np.ones(200_000)
        A @ x, dense(20)
        allow_only(300 << 20)
        print(dense(100), dense(250))
        allow_only(4 << 20)
        sa.set_num_threads(8)
        time.sleep(0.15)
        print((A @ x).sum())
    """
    assert python(code, SPARSA_NUM_THREADS=1) == ["100", "250", "200000.0"]


def test_many_sparse_results_leave_memory_flat():
    code = """
        A, B = band(20), band(20).T
        def resident_after(calls):
            for _ in range(calls):
                A + B
            return pages(1)
        before = resident_after(1000)
        print(resident_after(100_000) - before)
    """
    assert int(python(code)[0]) < 300 << 10


IDLE = """
        def results(count, megabytes):
            A, x = band(megabytes << 17), np.ones(megabytes << 17)
            return [A @ x for _ in range(count)]
        def falls_to(limit, meanwhile=lambda: None):
            for _ in range(600):
                if pages(1) < limit:
                    return True
                meanwhile(), time.sleep(0.05)
        results(1, 16), results(1, 1)
        limit = pages(1) + (30 << 20)
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_idle_buffers_go_back_to_the_system(threads):
    """The heap cannot shrink past what is pinned. The second time, other buffers are in constant use."""
    code = """
        many, pinned = results(10, 16) + results(100, 1), np.ones(10**5)
        print(pages(1) > limit + (150 << 20))
        del many
        print(falls_to(limit))
        results(10, 16)
        print(falls_to(limit, lambda: results(1, 1)))
    """
    assert python(IDLE + code, SPARSA_NUM_THREADS=threads) == ["True"] * 3


def test_a_forked_child_gives_back_its_own_and_its_parents_buffers():
    code = """
        results(10, 16)
        if os.fork() == 0:
            inherited = falls_to(limit)
            results(10, 16)
            os._exit(int(not (inherited and falls_to(limit))))
        print(os.wait()[1])
    """
    assert python(IDLE + code) == ["0"]


def test_a_loop_of_calls_keeps_its_buffer():
    """Memory that had been given back would have to be faulted in again."""
    code = """
        import resource
        from sparsa.native.allocator import MOST_IDLE_SWEEPS, SWEEP_MICROSECONDS
        A, x = band(1 << 17), np.ones(1 << 17)
        def faults_in(calls):
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
            for _ in range(calls):
                A @ x, time.sleep(SWEEP_MICROSECONDS / 1e7)
            return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before
        faults_in(3)
        print(faults_in(10 * (MOST_IDLE_SWEEPS + 2)))
    """
    assert int(python(code, SPARSA_NUM_THREADS=1)[0]) < 100
