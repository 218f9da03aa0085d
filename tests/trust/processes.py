"""Runs test code in a Python process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import sparsa as sa

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, sparsa as sa
def band(n):
    return sa.assemble([np.arange(n + 1, dtype="i4"), np.arange(n, dtype="i4")], np.ones(n), shape=(n, n), format="csr")
def pages(field):
    return int(open("/proc/self/statm").read().split()[field]) * os.sysconf("SC_PAGESIZE")
def allow_only(more_bytes):
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (pages(0) + more_bytes, resource.RLIM_INFINITY))
"""


def python(code, **environment):
    """The words that the code prints. It must end cleanly, and write no errors."""
    paths = os.pathsep.join([str(Path(sa.__file__).parents[1]), *map(str, Path(__file__).parents[:2])])
    settings = {**os.environ, "PYTHONPATH": paths, **{name: str(value) for name, value in environment.items()}}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.split()
