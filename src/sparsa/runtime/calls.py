"""Turns a linked entry into a Python builtin, through the runtime library's fast-call entry point."""

import atexit
import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from llvmlite.binding.orcjit import ResourceTracker

from sparsa import errors
from sparsa.runtime.abi import Host
from sparsa.runtime.affinity import may_be_bound, unbind_thread
from sparsa.runtime.dtypes import dtype_named
from sparsa.runtime.linker import EntryResult
from sparsa.runtime.threads import follow_thread_count

type NativeFunction = Callable[..., Any]
"""Generated code as a builtin. It takes ints and ndarrays, and returns its one result, or a tuple of them."""

_METH_FASTCALL = 0x80
# Slots of NumPy's C API table, which its ABI fixes.
_NUMPY_API = {Host.ARRAY_TYPE: 2, Host.ARRAY_NEW: 94, Host.ARRAY_SET_BASE: 282, Host.ARRAY_COPY: 85}

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
_keep_forever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))
_unbind_worker = ctypes.CFUNCTYPE(None)(unbind_thread)


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _raise_failure(status: int) -> NoReturn:
    kind, _, message = ctypes.string_at(status).decode(errors="replace").partition(":")
    raise getattr(errors, kind)(message)


class Caller:
    """Connects the linked core library to this interpreter."""

    def __init__(self, core: ResourceTracker) -> None:
        self._method = _MethodDef(b"sparsa_kernel", core["sparsa.core.call"], _METH_FASTCALL, None)
        self._host = (ctypes.c_int64 * Host.SIZE).from_address(core["sparsa.core.host"])
        capsule = np._core._multiarray_umath._ARRAY_API  # pyright: ignore[reportAttributeAccessIssue]
        numpy_api = ctypes.cast(_capsule_pointer(capsule, None), ctypes.POINTER(ctypes.c_int64))
        for slot, number in _NUMPY_API.items():
            self._host[slot] = numpy_api[number]
        self._host[Host.RAISE] = id(_raise_failure)
        follow_thread_count(self._configure_pool)
        ctypes.PYFUNCTYPE(None)(core["sparsa.core.start"])()
        self._restart_core = ctypes.PYFUNCTYPE(None)(core["sparsa.core.restart"])
        self._restart()
        os.register_at_fork(after_in_child=self._restart)
        atexit.register(self._host.__setitem__, Host.ON_WORKER_START, 0)
        # Workers and the destructors of results run this code until the process ends.
        _keep_forever((self, core, _raise_failure, _unbind_worker))

    def _configure_pool(self, threads: int) -> None:
        self._host[Host.THREADS] = threads
        self._host[Host.ON_WORKER_START] = ctypes.cast(_unbind_worker, ctypes.c_void_p).value if may_be_bound() else 0

    def _restart(self) -> None:
        self._host[Host.MAIN_THREAD], self._host[Host.HAS_TIMER] = threading.main_thread().ident, 0
        self._restart_core()

    @property
    def leaks(self) -> int:
        """How many buffers successful calls have left behind. The entry point frees them."""
        return self._host[Host.LEAKS]

    def bind(
        self, owner: ResourceTracker, symbol: str, results: Sequence[EntryResult], is_long: bool
    ) -> NativeFunction:
        """The builtin that calls an entry. `is_long` says that it may take long however small its arguments are."""
        dtypes = [result.dtype and dtype_named(result.dtype) for result in results]
        words = [owner[symbol], is_long, sum(2 + result.rank for result in results), len(results)]
        for dtype, result in zip(dtypes, results):
            words += [0 if dtype is None else id(dtype), result.rank]
        return _new_builtin(ctypes.addressof(self._method), (np.array(words, np.int64), dtypes, owner), None)
