"""Start-up, first calls, tiny calls and peak memory. Each figure comes from a fresh process."""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import in_process, seconds, serve_or_run, table

KERNELS = ("spmv", "spmv transposed", "spmm 32", "sddmm", "spgemm", "add", "multiply", "to csc", "triplets", "row sums")
IMPORT = "import numpy, time; start = time.perf_counter(); import sparsa; print(time.perf_counter() - start)"
PROGRAMS = Path(__file__).parents[1] / "tests/programs/mlir"


def kernel_of(name, matrix):
    from benchmarks import matrices
    from benchmarks.peers.sparsa import kernels

    return next(
        call for own, call in kernels(matrices.Case(matrix(matrices).tocsr(), "float64", "int32")) if own == name
    )


def first_call(name, imports_compiler):
    if imports_compiler:
        pass
    call, start = kernel_of(name, lambda matrices: matrices.uniform(300, 10)), time.perf_counter()
    call()
    return time.perf_counter() - start


def resident_bytes(field):
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


def peak_bytes(call):
    """How far the call raises resident memory at its highest, and its result."""
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory that is still resident would hide the call's own.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = resident_bytes("VmRSS")
    result = call()
    return max(resident_bytes("VmHWM") - before, 0), result


def peak_over_result(call):
    extra, result = peak_bytes(call)
    return extra / result.nbytes


def peak(name):
    kernel_of(name, lambda matrices: matrices.uniform(300, 10))()
    return peak_over_result(kernel_of(name, lambda matrices: matrices.grid(1000, 2)))


def tiny():
    import numpy as np
    import scipy.sparse as sp

    import sparsa as sa

    S, x = sp.random_array((10, 10), density=0.3, format="csr", rng=0), np.ones(10)
    rows = {}
    for A, B in ((sa.asarray(S), sa.asarray(S.T.tocsr())), (S, S.T.tocsr())):
        calls = {"A @ x": lambda A=A: A @ x, "A.T @ x": lambda A=A: A.T @ x, "A + B": lambda A=A, B=B: A + B}
        for name, call in calls.items():
            call()
            rows.setdefault(name, []).append(seconds(call, 0.2))
    return rows


def whole_process(*arguments, **environment):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    def measured(function, *arguments, **environment):
        return in_process("benchmarks.latency", json.dumps([function, *arguments]), **environment)

    rows, cold = [], []
    for name in KERNELS:
        with tempfile.TemporaryDirectory() as cache:
            times = [measured("first_call", name, is_cold, SPARSA_CACHE_DIR=cache) for is_cold in (True, False)]
        cold.append(times[0])
        rows.append([name, f"{times[0] * 1e3:.0f} ms", f"{times[1] * 1e3:.1f} ms", f"{measured('peak', name):.2f}x"])
    rows.append(["**median**", f"{statistics.median(cold) * 1e3:.0f} ms", "", ""])
    print(table(["Kernel", "First call, empty cache", "First call, filled cache", "Peak memory over the result"], rows))
    calls = [[f"`{name}`", *(f"{x * 1e6:.1f} µs" for x in times)] for name, times in measured("tiny").items()]
    print(table(["On a 10 x 10 matrix", "Sparsa", "SciPy"], calls))
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5)]
    print(f"`import sparsa`, after NumPy: {statistics.median(imports) * 1e3:.0f} ms.\n")
    programs = []
    by_length = sorted(PROGRAMS.glob("*.mlir"), key=lambda path: abs(path.read_text().count("\n") - 200))
    for path in [path for path in by_length if "getTensorFilename" not in path.read_text()][:5]:
        with tempfile.TemporaryDirectory() as cache:
            times = [whole_process("-m", "sparsa", "run", path, SPARSA_CACHE_DIR=cache) for _ in range(2)]
        programs.append([path.name, path.read_text().count("\n"), *(f"{x:.2f} s" for x in times)])
    print(table(["`sparsa run`", "Lines", "Empty cache", "Filled cache"], programs))


if __name__ == "__main__":
    serve_or_run(globals())
