"""Links object code into the process."""

import itertools
import os
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm
from llvmlite.binding.ffi import lib
from llvmlite.binding.orcjit import LLJIT, ResourceTracker

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

# Any thread may be inside LLVM, unloading a kernel that it has collected. A child must not inherit that lock held.
_llvm_lock = lib._lock._lock
os.register_at_fork(before=_llvm_lock.acquire, after_in_parent=_llvm_lock.release, after_in_child=_llvm_lock.release)

_serial = itertools.count()


class EntryResult(NamedTuple):
    """An array that an entry returns, or an int if `dtype` is None."""

    dtype: str | None
    rank: int = 0


class ObjectCode(NamedTuple):
    """A compiled module, with all that calling it takes."""

    image: bytes
    libraries: tuple[str, ...]
    exports: tuple[str, ...]
    entries: dict[str, tuple[EntryResult, ...]]


@cache
def _engine() -> LLJIT:
    # JITLink keeps a module's sections together, which the small code model relies on.
    return llvm.create_lljit_compiler(use_jit_link=True)


def link(code: ObjectCode, libraries: Iterable[ResourceTracker]) -> ResourceTracker:
    """Loads the code. The result maps exported names to addresses, and unloads the code when it is collected."""
    builder = llvm.JITLibraryBuilder().add_object_img(code.image)
    for library in libraries:
        builder.add_jit_library(library.name)
    builder.add_current_process()
    for symbol in code.exports:
        builder.export_symbol(symbol)
    return builder.link(_engine(), f"sparsa{next(_serial)}")
