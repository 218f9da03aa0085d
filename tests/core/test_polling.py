"""Which loops of a kernel poll for Ctrl-C."""

import pytest
from test_planner import kernel, plan_of

from sparsa.emit.polling import polls_at


@pytest.mark.parametrize(
    ("subscripts", "formats", "options", "polled"),
    [
        ("ij,j->i", ("csr", None, None), {}, []),
        ("ij,jk->ik", ("csr", None, None), {}, []),
        ("ij,ik,jk->ij", ("csr", None, None, "csr"), {}, []),
        # Without chunks, nothing bounds the outermost loop.
        ("ij,j->i", ("csr", None, None), {"parallelization_strategy": "none"}, [0]),
        # Stored coordinates select the rows to walk, so the work of a chunk is hard to estimate.
        ("ik,kj->ij", ("csr", "csr", "csr"), {}, [0, 1]),
        # Each entry of one row passes over the other row again.
        ("ij,ik->i", ("csr", "csr", None), {}, [1]),
    ],
)
def test_only_loops_that_may_run_long_poll(subscripts, formats, options, polled):
    plan = plan_of(kernel(subscripts, *formats), **options)
    assert [depth for depth in range(len(plan.order)) if polls_at(plan, depth)] == polled
