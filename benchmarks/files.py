"""Reading and writing files against SciPy, and a graph network's sparse steps against torch.sparse."""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

import sparsa as sa
from benchmarks.timing import in_process, seconds, table

ROWS, ENTRIES = 500_000, 5_000_000
NODES, DEGREE, WIDTHS = 100_000, 10, (64, 16)
READERS = {"sparsa": sa.read, "scipy": lambda path: scipy.io.mmread(path, spmatrix=False).tocsr()}
WRITERS = {"sparsa": sa.write, "scipy": scipy.io.mmwrite}


def random_triplets(rows, entries):
    rng = np.random.default_rng(0)
    coordinates = rng.integers(rows, size=(2, entries), dtype=np.int32)
    return scipy.sparse.coo_array((rng.random(entries), tuple(coordinates)), shape=(rows, rows))


def resident_bytes(field):
    """From Linux's account of this process; NaN elsewhere."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(field)), float("nan"))


def measure_read(library, path, small):
    """The peak is that of the first large read, after a small one has loaded the kernels."""
    READERS[library](small)
    before = resident_bytes("VmRSS")
    READERS[library](path)
    peak = resident_bytes("VmHWM") - before
    return seconds(lambda: READERS[library](path), 1.5), peak


def measure_steps(library):
    """Both layers' products with the adjacency matrix, forward and backward."""
    import torch

    import sparsa.torch

    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    half = random_triplets(NODES, NODES * DEGREE // 2)
    adjacency = sa.asarray(half + half.T, "csr", np.float32)
    matrix = adjacency if library == "sparsa" else sa.asarray(adjacency, library).to_torch()
    multiply = sparsa.torch.matmul if library == "sparsa" else torch.sparse.mm
    torch.manual_seed(0)
    layers = [(torch.rand(NODES, width, requires_grad=True), torch.rand(NODES, width)) for width in WIDTHS]

    def steps():
        return [torch.autograd.grad(multiply(matrix, x), x, incoming)[0] for x, incoming in layers]

    for gradient, (_, incoming) in zip(steps(), layers, strict=True):
        np.testing.assert_allclose(gradient, (half + half.T) @ incoming.numpy(), rtol=1e-4)
    return seconds(steps, 1.5)


def file_rows(folder):
    shuffled = random_triplets(ROWS, ENTRIES)
    csr = shuffled.tocsr()
    size = sum(buffer.nbytes for buffer in (csr.data, csr.indices, csr.indptr))
    path, small = folder / "large.mtx", folder / "small.mtx"
    for order, arrange in {"by rows": "tocsr", "by columns": "tocsc", "shuffled": "tocoo"}.items():
        scipy.io.mmwrite(path, getattr(shuffled, arrange)())
        scipy.io.mmwrite(small, getattr(random_triplets(100, 1000), arrange)())
        sa.read(small)
        assert (sa.read(path).to_scipy() != csr).nnz == 0
        (ours, our_peak), (theirs, their_peak) = (
            in_process("benchmarks.files", "read", x, path, small) for x in READERS
        )
        yield f"read, {order}", ours, theirs, f"{our_peak / size:.1f}x", f"{their_peak / size:.1f}x"
    times = []
    for write, matrix in zip(WRITERS.values(), (sa.asarray(csr), csr), strict=True):
        write(small, matrix)
        start = time.perf_counter()
        write(path, matrix)
        times.append(time.perf_counter() - start)
    yield "write", *times, "", ""


def timed_cells(name, ours, theirs, *rest):
    return [name, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", f"{theirs / ours:.2f}x", *rest]


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [timed_cells(*row) for row in file_rows(Path(folder))]
    name = f"Matrix Market and CSR, {ENTRIES:,} entries"
    print(table([name, "Sparsa, ms", "SciPy, ms", "Speedup", "Sparsa's peak / result", "SciPy's peak / result"], rows))
    ours, *others = (in_process("benchmarks.files", "steps", library) for library in ("sparsa", "csr", "coo"))
    rows = [timed_cells(f"against {name}", ours, theirs) for name, theirs in zip(("CSR", "COO"), others, strict=True)]
    print(
        table([f"Sparse steps of a graph network, {NODES:,} nodes", "Sparsa, ms", "torch.sparse, ms", "Speedup"], rows)
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps({"read": measure_read, "steps": measure_steps}[sys.argv[1]](*sys.argv[2:])))
    else:
        main()
