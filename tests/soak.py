"""The long runs behind `make soak`, for Linux: memory over many calls and kernels, failures, Ctrl-C, vast arrays."""

import gc
import itertools
import multiprocessing
import os
import signal
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import random_kernels
import random_plans
from programs.mlir_reference import FILES, PROGRAMS
from trust import failing_allocator

import sparsa as sa
from sparsa.compiler import disk_cache

MIB = 1 << 20
MOST_MIB_FOR_KERNELS = 250


def resident_mib():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / MIB


def calls():
    rng = np.random.default_rng(0)
    A, B = (sa.asarray(rng.random((20, 20)) * (rng.random((20, 20)) < 0.1)) for _ in range(2))
    operations = itertools.cycle([lambda: A + B, lambda: A @ B, lambda: A.asformat("csc"), lambda: A[1:], lambda: -A])

    def resident_after(count):
        for operation in itertools.islice(operations, count):
            operation()
        return resident_mib()

    before = resident_after(1000)
    growth = resident_after(1_000_000) - before
    print(f"a million calls with sparse results: resident memory grows by {growth:.2f} MiB")
    assert growth < 1


def kernels():
    """Chains of six cheap functions, compiled and called once each. The machine code of each is new."""
    steps = [np.negative, np.abs, np.sqrt, np.floor, np.ceil, np.rint, np.trunc, np.square, lambda x: x + x]
    A, images, store = sa.asarray([0.0, 2.5]), set(), disk_cache.store
    disk_cache.store = lambda key, code: (images.add(hash(code.image)), store(key, code))
    A * A
    before, marks = resident_mib(), [10_000, 7500, 5000, 2500]
    for chain in itertools.product(steps, repeat=6):

        def function(x, chain=chain):
            for step in chain:
                x = step(x) * x
            return x

        with sa.options(vl=0, parallelization_strategy="none"):
            sa.jit(function)(A)
        if len(images) >= marks[-1]:
            growth, on_disk = resident_mib() - before, sum(x.stat().st_size for x in disk_cache.directory().iterdir())
            print(f"{marks.pop()} kernels: resident memory grows by {growth:.0f} MiB; {on_disk / MIB:.0f} MiB on disk")
            assert growth < MOST_MIB_FOR_KERNELS and on_disk < disk_cache.MOST_BYTES
            if not marks:
                return
    raise AssertionError("there are too few distinct chains")


def allocations():
    """Every allocation of random kernels, with threads forced, and of the MLIR programs that the tests run."""
    failing_allocator.install()
    random_plans.force_threads()
    random_plans.skip_optimization()
    counts, run = [], random_kernels.Case.run

    def run_failing_first(case, *arguments, **keywords):
        counts.append(failing_allocator.fail_each_allocation(lambda: run(case, *arguments, **keywords)))
        return run(case, *arguments, **keywords)

    random_kernels.Case.run = run_failing_first
    for seed in range(60):
        random_kernels.check_random_kernel(seed)
    os.environ.update(FILES)
    output = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    counts += [failing_allocator.fail_each_allocation(sa.compile(path.read_text()).main) for path in PROGRAMS]
    os.dup2(output, 1)
    print(f"{sum(counts):,} allocations of {len(counts)} calls fail in turn: each raises MemoryError, and none leaks")


def longest_wait(function, *operands):
    """The CPU time of a call on one thread, and the most of it between two runs of a signal's handler."""
    times = [time.thread_time()]
    signal.signal(signal.SIGPROF, lambda *_: times.append(time.thread_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    function(*operands)
    signal.setitimer(signal.ITIMER_PROF, 0)
    times.append(time.thread_time())
    return times[-1] - times[0], np.diff(times).max()


def interrupts():
    rng = np.random.default_rng(0)

    def row(n):
        return [sa.assemble([[0, n], np.arange(n)], rng.random(n), shape=(1, n), format="csr")]

    def triplets(n):
        return rng.integers(10**12, size=(2, n)), np.ones(n)

    def matrix(n):
        return [sa.from_coords(rng.integers(n // 30, size=(2, n)), 1.0, (n // 30,) * 2, "csr")]

    cases = {
        "a product of matrices": (lambda A: A @ A, matrix, 2_000_000),
        "all pairs in one row": (lambda A: sa.einsum("ij,ik->i", A, A, semiring="min_plus"), row, 100_000),
        "a sum of two rows": (lambda A: A + A[:, ::-1], row, 30_000_000),
        "a sort": (lambda *given: sa.from_coords(*given, (10**12,) * 2, "dcsr"), triplets, 15_000_000),
    }
    sa.set_num_threads(1)
    for name, (function, make, size) in cases.items():
        function(*make(3000))
        total, wait = longest_wait(function, *make(size))
        print(f"{name}, {size:,} entries: {total:.1f} s, and a signal waits at most {wait:.2f} s")
        assert wait < 1


def entries():
    """More than 2^31 stored entries of one byte. It takes 10 GB."""
    rows, columns = 8_520_000, 256
    format = "(i, j) -> (i : dense, j : compressed), crdWidth = 8"
    levels = [np.arange(rows + 1) * columns, np.tile(np.arange(columns, dtype=np.uint8), rows)]
    values = np.ones(rows * columns, np.int8)
    values[-1] = 5
    A = sa.assemble(levels, values, shape=(rows, columns), format=format, copy=False)
    assert A.nnz == rows * columns > 2**31
    assert (A.sum(), A[-1, -1], (A @ np.arange(columns))[-1]) == (A.nnz + 4, 5, sum(range(columns)) + 4 * 255)
    assert A.sum(axis=0).tolist() == [rows] * (columns - 1) + [rows + 4]
    doubled = A * np.int8(2)
    assert (doubled.nnz, doubled[-1, -1], doubled.sum()) == (A.nnz, 10, 2 * A.nnz + 8)
    print(f"{A.nnz:,} stored entries: products, sums and indexing are right")


RUNS = {run.__name__: run for run in (calls, kernels, allocations, interrupts, entries)}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(RUNS)))
def main(names):
    with tempfile.TemporaryDirectory() as os.environ["SPARSA_CACHE_DIR"]:
        for name in names or RUNS:
            process = multiprocessing.get_context("fork").Process(target=RUNS[name])
            process.start()
            process.join()
            if process.exitcode:
                raise click.ClickException(f"the run {name!r} has failed")


if __name__ == "__main__":
    main()
