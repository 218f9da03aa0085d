"""Puts a counting `malloc` under generated code, which fails on request. Install it before any kernel is loaded."""

import ctypes
import gc
import itertools

import llvmlite.binding as llvm
import random_plans

WORD = ctypes.c_size_t
libc = ctypes.CDLL(None)
live, requests, first_failure = set(), itertools.count(), float("inf")


def _allocator(name, arity):
    signature = ctypes.CFUNCTYPE(WORD, *[WORD] * arity)
    real = signature((name, libc))

    def allocate(*sizes):
        if next(requests) >= first_failure:
            return 0
        live.add(block := real(*sizes))
        return block

    return signature(allocate)


@ctypes.CFUNCTYPE(None, WORD)
def _free(block):
    live.remove(block)
    libc.free(WORD(block))


FUNCTIONS = {"malloc": _allocator("malloc", 1), "calloc": _allocator("calloc", 2), "free": _free}


def install():
    link = llvm.JITLibraryBuilder.link

    def link_to_these(builder, *arguments):
        for name, function in FUNCTIONS.items():
            builder.import_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
        return link(builder, *arguments)

    llvm.JITLibraryBuilder.link = link_to_these
    # No freed buffer is kept. These functions need the GIL, on the workers too, so every call lets go of it.
    random_plans.tune(smallest_kept=1 << 62, lightest_without_gil=0)


def fail_each_allocation(function):
    """Runs out of memory at each allocation in turn, and checks that nothing is lost. Gives how many there are."""
    global requests, first_failure
    function()
    for first_failure in itertools.count():
        requests, before = itertools.count(), set(live)
        try:
            function()
            count, first_failure = first_failure, float("inf")
            return count
        except MemoryError:
            pass
        if not live <= before:
            gc.collect()
        assert live <= before, f"a failure of allocation {first_failure} leaks"
