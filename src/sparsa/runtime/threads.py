"""How many threads a kernel may use."""

import math
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from sparsa.errors import ArgumentError
from sparsa.runtime.affinity import process_cores

MAX_THREADS = 1024

# Dask and joblib set this for their workers. Dask also leaves it in the parent, so it is read only once.
_SHARED_LIMIT = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()

_count: int | None = None
_listeners: list[Callable[[int], None]] = []


def get_num_threads() -> int:
    """The most threads that one kernel uses.

    The default is `SPARSA_NUM_THREADS`, or else the least of `OMP_NUM_THREADS`, the cores that the process
    may run on, and its container's CPU quota.
    """
    global _count
    if _count is None:
        _count = _default_count()
    return _count


def _default_count() -> int:
    if text := os.environ.get("SPARSA_NUM_THREADS", "").strip():
        if not text.isdecimal():
            raise ArgumentError(f"SPARSA_NUM_THREADS must be a positive integer, not {text!r}")
        return _checked(int(text))
    shared = int(_SHARED_LIMIT) if _SHARED_LIMIT.isdecimal() else 0
    return min([len(process_cores()), shared or MAX_THREADS, MAX_THREADS, *cgroup_quotas(Path("/"))])


def cgroup_quotas(root: Path) -> Iterator[int]:
    """The CPU quotas, rounded up to whole cores, of the process's control group and of those above it."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # Version 2 names no controllers. A container may have its own group mounted as the top one.
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / level
                with suppress(OSError):
                    quota, period = " ".join((folder / file).read_text() for file in files).split()
                    if quota.isdecimal():
                        yield max(math.ceil(int(quota) / int(period)), 1)


def set_num_threads(count: int) -> None:
    """Sets the most threads that one kernel uses, for the whole process."""
    global _count
    _count = _checked(operator.index(count))
    for listener in _listeners:
        listener(_count)


def follow_thread_count(listener: Callable[[int], None]) -> None:
    """Tells `listener` the count now and whenever it changes."""
    listener(get_num_threads())
    _listeners.append(listener)


def _checked(count: int) -> int:
    if not 1 <= count <= MAX_THREADS:
        raise ArgumentError(f"the number of threads must be between 1 and {MAX_THREADS}, not {count}")
    return count
