"""What generated code, the runtime library and Python agree on. Structures are arrays of 64-bit words."""

from enum import IntEnum

LIBRARY_PREFIX = "sparsa."
"""A runtime function is named `sparsa.<library>.<function>`, after the module in `native` that builds it."""

ENTRY_PREFIX = "sparsa_entry."
"""An entry takes the context, the words of its arguments, and room for the words of its results."""

BORROWED = 1
"""Set in a memref's first word when the rest is the Python object that owns the data.

Otherwise the word is the address of an allocation, or 0 for data that lives as long as the code.
"""

INTERRUPTED = 1
"""The status when Python has already raised. Other failures point at "<error class>:<message>"."""


class Context(IntEnum):
    """The state of one call, passed to every generated function."""

    STATUS = 0
    POLL = 1
    """What answers the alarm, if anything does."""
    PYTHON_STATE = 2
    """0 while the call holds the GIL."""
    ALARM = 3
    """The address of a word that loops look at. They call `sparsa.core.poll` while it is not 0."""
    # On another cache line than the status, which every thread keeps reading.
    LOCK = 10
    ALLOCATIONS = 11
    SIZE = 12


class EntryInfo(IntEnum):
    """What the Python entry knows of a kernel. A dtype (0 for an int) and a rank follow for each result."""

    FUNCTION = 0
    IS_LONG = 1
    RESULT_WORDS = 2
    RESULT_COUNT = 3
    RESULTS = 4


class Host(IntEnum):
    """The global through which Python configures and observes the runtime library."""

    THREADS = 0
    ARRAY_TYPE = 1
    ARRAY_NEW = 2
    ARRAY_SET_BASE = 3
    ARRAY_COPY = 4
    RAISE = 5
    LEAKS = 6
    MAIN_THREAD = 7
    HAS_TIMER = 8
    """Whether the alarm rings, or will. No timer survives a fork."""
    ON_WORKER_START = 9
    """A C function, or 0, that each new worker calls. It takes the GIL."""
    SIZE = 10
