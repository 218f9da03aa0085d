"""What a call from C needs around a kernel: the start of the runtime, results that `free` can take, and errors."""

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import Target
from sparsa.ir.builder import Builder
from sparsa.ir.types import I8, I32
from sparsa.ir.value import Value
from sparsa.native import threads
from sparsa.native.allocator import Header, is_owned, unlist
from sparsa.native.core import define_common
from sparsa.native.machine import (
    Words,
    address_of,
    c_call,
    c_function,
    c_string,
    cleared_words,
    global_words,
    host_words,
    load,
    stack_words,
)
from sparsa.runtime.abi import Context, Host
from sparsa.runtime.threads import MAX_THREADS

ERROR_HANDLER = "sparsa_on_error"
"""Takes the message. The default prints it and aborts, as a failed assertion does in MLIR."""

_STANDARD_ERROR = 2


def define(module: ModuleOp, target: Target) -> None:
    """Stands in for the core library, without its entry point for Python."""
    define_common(module, target, public=False)
    with c_function(module, "sparsa.core.start", 0) as (b, _):
        threads.start(b)
        c_call(b, "sparsa.core.restart", result=None)
        c_call(b, "pthread_atfork", 0, 0, address_of(b, "sparsa.core.restart"), result=I32)
        host_words(b)[Host.THREADS] = _thread_count(b, target)
    with c_function(module, ERROR_HANDLER, 1) as (b, (message,)):
        for text in (message, c_string(b, "\n")):
            c_call(b, "write", b.constant(_STANDARD_ERROR, I32), text, c_call(b, "strlen", text))
        c_call(b, "fflush", 0, result=I32)
        c_call(b, "abort", result=None)
    _define_hand_over(module)


def _thread_count(b: Builder, target: Target) -> Value:
    count, setting = b.variable(0), c_call(b, "getenv", c_string(b, "SPARSA_NUM_THREADS"))
    with b.when(setting.ne(0)):
        count.set(c_call(b, "atol", setting))
    if target.is_linux:
        mask = stack_words(b, MAX_THREADS // 64)
        with b.when(count.get().eq(0)):
            failure = c_call(b, "sched_getaffinity", b.constant(0, I32), MAX_THREADS // 8, mask.address, result=I32)
            with b.when(failure.eq(0)), b.for_(0, MAX_THREADS) as core:
                count.add((load(mask.address + (core >> 3), I8).to_index() >> (core & 7)) & 1)
    return count.get().max(1).min(MAX_THREADS)


def _define_hand_over(module: ModuleOp) -> None:
    """`hand_over(context, owner, pointers, bytes, is_view)` completes a result's allocated and aligned pointers.

    A tensor that shares its buffer gets a copy. A memref stays a view, with nothing for the caller to free.
    """
    with c_function(module, "sparsa.core.hand_over", 5) as (b, (call, owner, address, size, is_view)):
        pointers = Words(address)
        pointers[0] = 0
        with b.when(is_owned(owner)):
            header = Words(owner)
            with b.when(header[Header.BACK].ne(0) & (is_view.ne(0) | header[Header.REFERENCES].eq(1))):
                unlist(owner)
                pointers[0] = header[Header.BLOCK]
        with b.when(pointers[0].eq(0) & is_view.eq(0)):
            copy = pointers[0] = c_call(b, "malloc", size.max(1))
            b.branch(
                copy.ne(0),
                lambda: c_call(b, "memmove", copy, pointers[1], size),
                lambda: Words(call).publish(Context.STATUS, c_string(b, "OutOfMemoryError:no room for a result")),
            )
            pointers[1] = copy


def begin_call(b: Builder) -> Words:
    """A fresh context."""
    once = global_words(b, "sparsa.core.once", 2)
    c_call(b, "pthread_once", once.address, address_of(b, "sparsa.core.start"), result=I32)
    context = cleared_words(b, Context.SIZE)
    context[Context.ALARM] = context.at(Context.STATUS)
    return context


def end_call(context: Words) -> None:
    """Frees what was not handed over, and reports a failure."""
    b = context.b
    with b.while_(lambda: context[Context.ALLOCATIONS].ne(0)):
        data = context[Context.ALLOCATIONS]
        unlist(data)
        c_call(b, "sparsa.core.recycle", data, result=None)
    with b.when(context[Context.STATUS].ne(0)):
        c_call(b, ERROR_HANDLER, context[Context.STATUS], result=None)
