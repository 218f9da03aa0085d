"""Runs each job of `examples/` as a script, and compares its function with SciPy's version."""

import runpy
from pathlib import Path

import numpy as np
import pytest

sp = pytest.importorskip("scipy.sparse")
ROOT = Path(__file__).parents[2]
JOBS = (
    "attention single_cell similar_documents cp_als pagerank conjugate_gradients breadth_first shortest_paths triangles"
)


@pytest.mark.parametrize("job", JOBS.split())
def test_job(job, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import jobs, jobs_peers

    rng = np.random.default_rng(0)
    edges = rng.random((60, 60)) < 0.04
    A = sp.csr_array(((edges | edges.T) & ~np.eye(60, dtype=bool)).astype(float))
    if job == "cp_als":
        A = sp.coo_array(rng.random((20, 21, 22)) * (rng.random((20, 21, 22)) < 0.2))
    inputs = jobs.inputs_for(job, A)
    call, summary = jobs.sparsa_call(job, *inputs)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(summary(call()), getattr(jobs_peers, f"scipy_{job}")(*inputs)(), 1e-5, 1e-6)
    runpy.run_path(ROOT / "examples" / f"{job}.py", run_name="__main__")
    assert ":" in capsys.readouterr().out
