"""A persistent pool of threads, which spin briefly after a job and then sleep. No task touches Python.

The caller runs task 0 and then any task that no worker has taken, so a job never waits for a thread
to wake. A caller that finds the pool busy runs all its tasks itself, with the same results.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Protocol

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.float_control import GET_FLOAT_CONTROL, SET_FLOAT_CONTROL
from sparsa.backend.tuning import Tuning
from sparsa.ir.builder import Builder
from sparsa.ir.types import I32, INDEX
from sparsa.ir.value import Value, ValueLike
from sparsa.native.machine import Words, c_call, c_function, global_words, host_words, returns
from sparsa.native.threads import spawn
from sparsa.runtime.abi import Context, Host

CURSOR_STRIDE = 16
"""Words between two tasks' cursors, which keeps them on different cache lines."""


class Pool(IntEnum):
    UNCLAIMED = 0
    """Tasks 1 up to this number wait for a thread."""
    FUNCTION = 1
    CONTEXT = 2
    CAPTURES = 3
    FLOAT_CONTROL = 4
    """The caller's rounding mode and handling of subnormal numbers, under which every task runs."""
    UNFINISHED = 16
    BUSY = 32
    WORKERS = 33
    SLEEPERS = 34
    STARTING = 35
    """New workers that have yet to return from `Host.ON_WORKER_START`."""
    MUTEX = 48
    CONDITION = 64
    SIZE = 80


def _pool(b: Builder) -> Words:
    return global_words(b, "sparsa.core.pool", Pool.SIZE)


def restart(b: Builder) -> None:
    """Starts with no workers, which is also how a fork leaves the child."""
    pool = _pool(b)
    c_call(b, "memset", pool.address, b.constant(0, I32), pool.at(Pool.SIZE) - pool.address)
    c_call(b, "pthread_mutex_init", pool.at(Pool.MUTEX), 0, result=I32)
    c_call(b, "pthread_cond_init", pool.at(Pool.CONDITION), 0, result=I32)


def define(module: ModuleOp, tuning: Tuning) -> None:
    _define_workers(module, tuning)
    _define_parallel(module, tuning)
    _define_claim(module)
    with c_function(module, "sparsa.core.thread_count", 1, public=True) as (b, _):
        returns(host_words(b)[Host.THREADS])
    with c_function(module, "sparsa.core.poll", 1, public=True) as (b, (call,)):
        answer = Words(call)[Context.POLL]
        with b.when(answer.ne(0)):
            c_call(b, answer, call, result=None)


@contextmanager
def _float_control(state: Value) -> Iterator[None]:
    b, own = state.b, c_call(state.b, GET_FLOAT_CONTROL)
    with b.when(own.ne(state)):
        c_call(b, SET_FLOAT_CONTROL, state, result=None)
    yield
    with b.when(own.ne(state)):
        c_call(b, SET_FLOAT_CONTROL, own, result=None)


def _add_workers(context: Words, wanted: Value) -> None:
    """Waits while they are in Python, so that the interpreter cannot end under them."""
    b, pool = context.b, _pool(context.b)
    on_start = b.select(context[Context.PYTHON_STATE].ne(0), host_words(b)[Host.ON_WORKER_START], 0)
    with b.for_(pool[Pool.WORKERS], wanted), b.when(spawn(b, "sparsa.core.work", on_start)):
        pool[Pool.WORKERS] = pool[Pool.WORKERS] + 1
        pool.fetch_add(Pool.STARTING, on_start.ne(0).to_index())
    with b.while_(lambda: pool.observe(Pool.STARTING) > 0):
        c_call(b, "sched_yield", result=I32)


def _define_workers(module: ModuleOp, tuning: Tuning) -> None:
    with c_function(module, "sparsa.core.help", 1) as (b, (spins,)):
        # Runs a waiting task or spins once. Returns the spins since the last task.
        pool, idle = _pool(b), b.variable(spins + 1)
        task = pool.observe(Pool.UNCLAIMED)
        with b.when(task > 0), b.when(pool.exchange(Pool.UNCLAIMED, task, task - 1)):
            with _float_control(pool[Pool.FLOAT_CONTROL]):
                c_call(b, pool[Pool.FUNCTION], pool[Pool.CONTEXT], pool[Pool.CAPTURES], task, result=None)
            pool.fetch_add(Pool.UNFINISHED, -1)
            idle.set(0)
        b.op("native.pause", ())
        with b.when((spins % tuning.spins_between_yields).eq(tuning.spins_between_yields - 1)):
            c_call(b, "sched_yield", result=I32)
        returns(idle.get())

    with c_function(module, "sparsa.core.work", 1) as (b, (on_start,)):
        pool = _pool(b)
        with b.when(on_start.ne(0)):
            c_call(b, on_start, result=None)
            pool.fetch_add(Pool.STARTING, -1)
        with b.while_(lambda: b.flag(True)):
            spins = b.variable(0)
            with b.while_(lambda: spins.get() < tuning.spins_before_sleep):
                spins.set(c_call(b, "sparsa.core.help", spins.get()))
            c_call(b, "pthread_mutex_lock", pool.at(Pool.MUTEX), result=I32)
            pool.fetch_add(Pool.SLEEPERS, 1)
            with b.when(pool.observe(Pool.UNCLAIMED).eq(0)):
                c_call(b, "pthread_cond_wait", pool.at(Pool.CONDITION), pool.at(Pool.MUTEX), result=I32)
            pool.fetch_add(Pool.SLEEPERS, -1)
            c_call(b, "pthread_mutex_unlock", pool.at(Pool.MUTEX), result=I32)
        returns(b.constant(0))


def _define_parallel(module: ModuleOp, tuning: Tuning) -> None:
    with c_function(module, "sparsa.core.parallel", 4, public=True) as (b, (call, function, captures, tasks)):
        pool, has_pool = _pool(b), b.variable(b.flag(False))
        helpers = tasks.min(host_words(b)[Host.THREADS]) - 1
        with b.when(helpers > 0):
            has_pool.set(pool.exchange(Pool.BUSY, 0, 1))
        with b.when(has_pool.get()):
            with b.when(pool[Pool.WORKERS] < helpers):
                _add_workers(Words(call), helpers)
            pool[Pool.FLOAT_CONTROL] = c_call(b, GET_FLOAT_CONTROL)
            pool[Pool.FUNCTION], pool[Pool.CONTEXT], pool[Pool.CAPTURES] = function, call, captures
            pool[Pool.UNFINISHED] = tasks - 1
            pool.fetch_add(Pool.UNCLAIMED, tasks - 1)
            sleepers = pool.observe(Pool.SLEEPERS)
            with b.for_(pool[Pool.WORKERS] - sleepers, helpers):
                c_call(b, "pthread_mutex_lock", pool.at(Pool.MUTEX), result=I32)
                c_call(b, "pthread_mutex_unlock", pool.at(Pool.MUTEX), result=I32)
                c_call(b, "pthread_cond_signal", pool.at(Pool.CONDITION), result=I32)
        with b.for_(0, b.select(has_pool.get(), 1, tasks)) as task:
            c_call(b, function, call, captures, task, result=None)
        with b.when(has_pool.get()):
            spins = b.variable(0)
            with b.while_(lambda: pool.observe(Pool.UNFINISHED) > 0):
                spins.set(c_call(b, "sparsa.core.help", spins.get()))
                with b.when(spins.get() > tuning.spins_before_sleep):
                    c_call(b, "sparsa.core.poll", call, result=None)
            pool.publish(Pool.BUSY, 0)


class Counters(Protocol):
    """Numbered words that tasks count with."""

    def observe(self, word: ValueLike) -> Value: ...

    def fetch_add(self, word: ValueLike, amount: ValueLike) -> Value: ...


def next_chunk(cursors: Counters, task: Value, tasks: Value, share: Value, victims: Value) -> Value:
    """A chunk that no task has yet, or -1.

    A task takes its own `share` of chunks in order, and then those of the `victims - 1` tasks after it.
    """
    b = task.b
    chunk, tried = b.variable(-1, INDEX), b.variable(0)
    with b.while_(lambda: (chunk.get() < 0) & (tried.get() < victims)):
        victim = task + tried.get()
        victim = b.select(victim < tasks, victim, victim - tasks)
        with b.when(cursors.observe(victim * CURSOR_STRIDE) < share):
            taken = cursors.fetch_add(victim * CURSOR_STRIDE, 1)
            chunk.set(b.select(taken < share, victim * share + taken, -1))
        tried.add(1)
    return chunk.get()


def _define_claim(module: ModuleOp) -> None:
    """`claim` is `next_chunk` for a memref of cursors. It also polls."""
    with c_function(module, "sparsa.core.claim", 8, public=True) as (b, (call, _, data, _, *arguments)):
        chunk = next_chunk(Words(data), *arguments)
        with b.when(Words(Words(call)[Context.ALARM]).observe(0).ne(0)):
            c_call(b, "sparsa.core.poll", call, result=None)
        returns(chunk)
