"""The library that every kernel links: the allocator, the thread pool and the entry point for Python."""

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import Target, host
from sparsa.native import allocator, pool, python_entry, threads
from sparsa.native.machine import c_function

EFFORT = 0
"""These routines are glue, and the first call on a machine waits for them to compile."""


def define_common(module: ModuleOp, target: Target, public: bool) -> None:
    """Adds what callers in Python and in C both need. `restart` is for the child of a fork."""
    threads.define(module, target)
    allocator.define(module, target.tuning)
    pool.define(module, target.tuning)
    with c_function(module, "sparsa.core.restart", 0, public) as (b, _):
        allocator.restart(b)
        pool.restart(b)


def build(module: ModuleOp) -> None:
    """Adds the library's functions."""
    define_common(module, host(), public=True)
    python_entry.define(module, host().tuning)
    with c_function(module, "sparsa.core.start", 0, public=True) as (b, _):
        threads.start(b)
