"""The cores that the process was given.

Under `OMP_PROC_BIND`, loading an OpenMP runtime (as `import torch` does) binds the importing thread to one place, and
each thread that it starts inherits that. The runtime's list of places still tells what the process had before.
"""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_BINDING_SETTINGS = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_OPENMP_RUNTIME = re.compile(r"/(?:.*/)?lib[gi]?omp[^/\n]*\.so[.\d]*$", re.MULTILINE)


def may_be_bound() -> bool:
    """Whether the environment tells OpenMP runtimes to bind threads."""
    return hasattr(os, "sched_getaffinity") and any(os.environ.get(name) for name in _BINDING_SETTINGS)


def process_cores() -> set[int]:
    """The cores that this thread may run on, or could before OpenMP bound it."""
    if not hasattr(os, "sched_getaffinity"):
        return set(range(os.cpu_count() or 1))
    own = os.sched_getaffinity(0)
    # OpenMP puts the importing thread on the first place. Any other affinity is the user's choice.
    return own.union(*(place for places in _openmp_places() if places[:1] == [own] for place in places))


def unbind_thread() -> None:
    """Lets a thread that has inherited OpenMP's binding run on all of the process's cores."""
    if may_be_bound():
        with suppress(OSError):
            os.sched_setaffinity(0, process_cores())


def _openmp_places() -> Iterator[list[set[int]]]:
    """The places of each OpenMP runtime that is loaded."""
    paths = []
    if may_be_bound():
        with suppress(OSError):
            paths = _OPENMP_RUNTIME.findall(os.fsdecode(Path("/proc/self/maps").read_bytes()))
    for path in set(paths):
        with suppress(OSError, AttributeError):
            runtime = ctypes.CDLL(path, os.RTLD_NOLOAD)
            yield [_cores_of(runtime, place) for place in range(runtime.omp_get_num_places())]


def _cores_of(runtime: ctypes.CDLL, place: int) -> set[int]:
    cores = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
    runtime.omp_get_place_proc_ids(place, cores)
    return set(cores)
