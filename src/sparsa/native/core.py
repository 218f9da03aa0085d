"""The library that every kernel links: the allocator, the thread pool and the entry point for Python."""

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import host
from sparsa.native import allocator, pool, python_entry, threads
from sparsa.native.machine import c_function

EFFORT = 0
"""These routines are glue, and the first call on a machine waits for them to compile."""


def build(module: ModuleOp) -> None:
    threads.define(module, host())
    allocator.define(module, host().tuning)
    pool.define(module, host().tuning)
    python_entry.define(module, host().tuning)
    with c_function(module, "sparsa.core.start", 0, public=True) as (b, _):
        threads.start(b)
    with c_function(module, "sparsa.core.restart", 0, public=True) as (b, _):
        allocator.restart(b)
        pool.restart(b)
