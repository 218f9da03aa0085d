"""Starts the runtime's threads, and finds a stack that is large enough for a call."""

from enum import IntEnum

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import Target
from sparsa.ir.builder import Builder
from sparsa.ir.types import I32
from sparsa.ir.value import Value, ValueLike
from sparsa.native.machine import Words, address_of, c_call, c_function, c_string, global_words, returns, stack_words
from sparsa.runtime.abi import Context

STACK_BYTES = 8 << 20
"""Set explicitly, as the default is tiny with some C libraries and under `ulimit -s`."""

_OPAQUE_WORDS = 16
"""Room for a `pthread_attr_t` or a `sigset_t`."""
_UNKNOWN = 1
"""Both ends of a stack that the C library cannot describe."""
_POLL_MICROSECONDS = 200


class StackEnd(IntEnum):
    """The keys under which each thread remembers its stack."""

    BOTTOM = 0
    TOP = 1


class Job(IntEnum):
    """A call that moves to a thread of its own."""

    FUNCTION = 0
    CONTEXT = 1
    FIRST = 2
    SECOND = 3
    IS_DONE = 4
    SIZE = 5


def _keys(b: Builder) -> Words:
    return global_words(b, "sparsa.core.stack_keys", len(StackEnd))


def start(b: Builder) -> None:
    """Runs once in a process. The keys survive a fork."""
    for end in StackEnd:
        c_call(b, "pthread_key_create", _keys(b).at(end), 0, result=I32)


def spawn(b: Builder, function: str, argument: ValueLike = 0) -> Value:
    """Runs `function(argument)` on a thread that nobody waits for. Gives whether it could be started."""
    thread = c_call(b, "sparsa.core.spawn", address_of(b, function), argument, STACK_BYTES)
    with b.when(thread.ne(0)):
        c_call(b, "pthread_detach", thread, result=I32)
    return thread.ne(0)


def define(module: ModuleOp, target: Target) -> None:
    _define_spawn(module, target)
    _define_stack_top(module, target)
    _define_run(module)


def _define_spawn(module: ModuleOp, target: Target) -> None:
    """`spawn(function, argument, stack bytes)` gives a thread, or 0.

    The thread blocks signals from its first instruction on, so that they go to the program's own threads. Faults
    (SIGILL, SIGBUS, SIGFPE and SIGSEGV) stay as they are, or no crash reporter would see them.
    """
    block, set_mask, faults = (0, 2, (4, 7, 8, 11)) if target.is_linux else (1, 3, (4, 10, 8, 11))
    with c_function(module, "sparsa.core.spawn", 3) as (b, (function, argument, stack_bytes)):
        attributes, blocked, before = (stack_words(b, _OPAQUE_WORDS).address for _ in range(3))
        thread = stack_words(b, 1)
        c_call(b, "pthread_attr_init", attributes, result=I32)
        c_call(b, "pthread_attr_setstacksize", attributes, stack_bytes, result=I32)
        c_call(b, "sigfillset", blocked, result=I32)
        for fault in faults:
            c_call(b, "sigdelset", blocked, b.constant(fault, I32), result=I32)
        c_call(b, "pthread_sigmask", b.constant(block, I32), blocked, before, result=I32)
        failure = c_call(b, "pthread_create", thread.address, attributes, function, argument, result=I32)
        c_call(b, "pthread_sigmask", b.constant(set_mask, I32), before, 0, result=I32)
        c_call(b, "pthread_attr_destroy", attributes, result=I32)
        returns(b.select(failure.eq(0), thread[0], 0))


def _stack_ends(b: Builder, target: Target) -> tuple[Value, Value]:
    """Asks the C library, which may read a file for it."""
    thread = c_call(b, "pthread_self")
    if not target.is_linux:
        top = c_call(b, "pthread_get_stackaddr_np", thread)
        return top - c_call(b, "pthread_get_stacksize_np", thread), top
    attributes, stack = stack_words(b, _OPAQUE_WORDS).address, stack_words(b, 2)
    stack[0], stack[1] = _UNKNOWN, 0
    with b.when(c_call(b, "pthread_getattr_np", thread, attributes, result=I32).eq(0)):
        c_call(b, "pthread_attr_getstack", attributes, stack.at(0), stack.at(1), result=I32)
        c_call(b, "pthread_attr_destroy", attributes, result=I32)
    return stack[0], stack[0] + stack[1]


def _remembered(b: Builder, end: StackEnd) -> Value:
    return c_call(b, "pthread_getspecific", _keys(b)[end])


def _define_stack_top(module: ModuleOp, target: Target) -> None:
    with c_function(module, "sparsa.core.stack_top", 0, public=True) as (b, _):
        top = b.variable(_remembered(b, StackEnd.TOP))
        with b.when(top.get().eq(0)):
            ends = _stack_ends(b, target)
            for end in StackEnd:
                c_call(b, "pthread_setspecific", _keys(b)[end], ends[end], result=I32)
            top.set(ends[StackEnd.TOP])
        returns(top.get())


def _define_run(module: ModuleOp) -> None:
    """`run(function, context, first, second, bytes)` calls `function` where it has that many bytes of stack.

    That is here, or else on a new thread. A stack that is not the thread's own, such as a coroutine's, is trusted.
    """
    with c_function(module, "sparsa.core.do_job", 1) as (b, (address,)):
        job = Words(address)
        c_call(b, job[Job.FUNCTION], job[Job.CONTEXT], job[Job.FIRST], job[Job.SECOND], result=None)
        job.publish(Job.IS_DONE, 1)
        returns(b.constant(0))

    with c_function(module, "sparsa.core.run", 5, public=True) as (b, (function, call, first, second, needed)):
        job, context = stack_words(b, Job.SIZE), Words(call)

        def on_new_thread() -> None:
            for word, value in zip(Job, (function, call, first, second, 0)):
                job[word] = value
            stack_bytes = (needed // STACK_BYTES + 2) * STACK_BYTES
            thread = c_call(b, "sparsa.core.spawn", address_of(b, "sparsa.core.do_job"), job.address, stack_bytes)
            failure = "OutOfMemoryError:this thread's stack is too small for a kernel, and no other thread can start"
            b.branch(thread.ne(0), lambda: wait(thread), lambda: context.publish(Context.STATUS, c_string(b, failure)))

        def wait(thread: Value) -> None:
            with b.while_(lambda: context[Context.POLL].ne(0) & job.observe(Job.IS_DONE).eq(0)):
                c_call(b, "usleep", b.constant(_POLL_MICROSECONDS, I32), result=I32)
                c_call(b, "sparsa.core.poll", call, result=None)
            c_call(b, "pthread_join", thread, 0, result=I32)

        is_below_top = job.address < c_call(b, "sparsa.core.stack_top")
        is_short = is_below_top & (job.address - _remembered(b, StackEnd.BOTTOM)).within(needed)
        b.branch(is_short, on_new_thread, lambda: c_call(b, function, call, first, second, result=None))
