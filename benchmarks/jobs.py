"""Races the jobs of `examples/` against their fastest peers: `python -m benchmarks.jobs --data DIR`.

Each library runs in a process of its own, Sparsa with an empty kernel cache. Every result is checked
against SciPy's. Peak memory is the growth of the resident set in one call, on Linux.
"""

import argparse
import importlib.util
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

from benchmarks import jobs_peers
from benchmarks.latency import peak_bytes

SECONDS_A_JOB = 0.7
PEERS = ("scipy", "torch", "graphblas")
JOBS = {
    "attention": ("attention", "musae-github"),
    "single_cell": ("gene_variances", "10x-mouse-brain"),
    "similar_documents": ("similar_documents", "kos-docword"),
    "cp_als": ("cp_als", "fb15k-237"),
    "pagerank": ("pagerank", "musae-github"),
    "conjugate_gradients": ("conjugate_gradients", "usroads-48"),
    "breadth_first": ("levels", "musae-github"),
    "shortest_paths": ("distances", "musae-github"),
    "triangles": ("triangles", "musae-github"),
}
"""For each file of `examples/`, its function and its data."""


def load(data, name):
    if (path := data / "tensors" / f"{name}.tns.gz").exists():
        *coords, values = np.loadtxt(path, unpack=True)
        return sp.coo_array((values, np.array(coords, np.int32) - 1))
    return sp.csr_array(scipy.io.mmread(data / "matrices" / f"{name}.mtx.gz", spmatrix=False))


def inputs_for(job, A):
    rng = np.random.default_rng(0)
    if job == "attention":
        return A.astype(np.float32), *(rng.standard_normal((3, A.shape[0], 64), np.float32) / 8**0.5)
    if job == "cp_als":
        return A, [rng.random((size, 16)) for size in A.shape], 3
    if job == "conjugate_gradients":
        return sp.csr_array(sp.diags_array(A.sum(axis=1) + 0.05) - A), rng.random(A.shape[0])
    if job == "shortest_paths":
        return (sp.csr_array((rng.uniform(1, 10, A.nnz), A.indices, A.indptr), A.shape),)
    return (A,)


def sparsa_call(job, A, *rest):
    """The call to time, and what makes its result comparable with the peers'."""
    import sparsa as sa

    function = getattr(importlib.import_module(f"examples.{job}"), JOBS[job][0])
    arguments = (
        sa.asarray(A, "csr" if A.ndim == 2 else "csf"),
        *rest,
        *[0] * (job in ("breadth_first", "shortest_paths")),
    )
    summaries = {"similar_documents": lambda result: result.sum(axis=1), "cp_als": lambda factors: factors[0]}
    return lambda: function(*arguments), summaries.get(job, np.asarray)


def _timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def measure(call, summary):
    first, result = _timed(call)
    result, peak = summary(result), peak_bytes(call)[0] / 1e6 if sys.platform == "linux" else float("nan")
    times = [_timed(call)[0] for _ in range(2)]
    while sum(times) < SECONDS_A_JOB:
        times.append(_timed(call)[0])
    return {"first": first, "time": statistics.median(times), "peak": peak, "result": result}


def work(library, folder):
    results = {}
    for job, inputs in pickle.loads((folder / "inputs").read_bytes()).items():
        if library == "sparsa":
            results[job] = measure(*sparsa_call(job, *inputs))
        elif peer := getattr(jobs_peers, f"{library}_{job}", None):
            results[job] = measure(peer(*inputs), np.asarray)
    (folder / library).write_bytes(pickle.dumps(results))


def race(data, jobs):
    with tempfile.TemporaryDirectory() as name:
        folder, loaded = Path(name), {source: load(data, source) for source in {JOBS[job][1] for job in jobs}}
        (folder / "inputs").write_bytes(pickle.dumps({job: inputs_for(job, loaded[JOBS[job][1]]) for job in jobs}))
        results = {}
        for library in ("sparsa", *(peer for peer in PEERS if importlib.util.find_spec(peer))):
            command = [sys.executable, "-W", "ignore", "-m", "benchmarks.jobs", "--worker", library, "--data", name]
            subprocess.run(command, check=True, env={**os.environ, "SPARSA_CACHE_DIR": str(folder / "cache")})
            results[library] = pickle.loads((folder / library).read_bytes())
    return results


def report(results):
    print("| Job | Data | Sparsa, ms | Fastest peer, ms | Ratio | First call, s | Peak MB | Peer's peak MB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for job, own in results["sparsa"].items():
        runs, expected = {name: x[job] for name, x in results.items() if job in x}, results["scipy"][job]["result"]
        for name, run in runs.items():
            tolerance = 1e-4 * abs(expected[np.isfinite(expected)]).max()
            np.testing.assert_allclose(run["result"], expected, atol=tolerance, err_msg=f"{job} in {name}")
        name, peer = min(((x, run) for x, run in runs.items() if x != "sparsa"), key=lambda pair: pair[1]["time"])
        ratios.append(peer["time"] / own["time"])
        print(
            f"| {job} | {JOBS[job][1]} | {own['time'] * 1e3:.1f} | {peer['time'] * 1e3:.1f} ({name}) "
            f"| {ratios[-1]:.2f}x | {own['first']:.2f} | {own['peak']:.0f} | {peer['peak']:.0f} |"
        )
    print(f"| **Geometric mean** | | | | **{statistics.geometric_mean(ratios):.2f}x** | | | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), help="a folder with matrices/ and tensors/"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    work(options.worker, options.data) if options.worker else report(race(options.data, options.jobs))
