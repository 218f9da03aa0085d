"""Lets Python handle signals, such as Ctrl-C, while its main thread is in generated code.

A timer sets the alarm word, which that thread's loops and their workers poll. Answering it starts the next timer,
so a process that runs no kernel has none.
"""

from xdsl.dialects.builtin import ModuleOp

from sparsa.ir.builder import Builder
from sparsa.ir.types import I32
from sparsa.ir.value import Value
from sparsa.native.machine import Words, address_of, c_call, c_function, global_words, host_words, returns
from sparsa.native.threads import spawn
from sparsa.runtime.abi import INTERRUPTED, Context, Host

INTERVAL_MICROSECONDS = 100_000


def _alarm(b: Builder) -> Words:
    return global_words(b, "sparsa.core.alarm", 1)


def _is_main_thread(b: Builder) -> Value:
    return c_call(b, "pthread_self").eq(host_words(b)[Host.MAIN_THREAD])


def watch(context: Words) -> None:
    """Begins a call. Other threads get no signals, so their alarm is the call's failure."""
    b, alarm, host = context.b, _alarm(context.b), host_words(context.b)
    context[Context.ALARM] = context.at(Context.STATUS)
    with b.when(_is_main_thread(b)):
        context[Context.ALARM], context[Context.POLL] = alarm.address, address_of(b, "sparsa.core.answer")
        with b.when(host[Host.HAS_TIMER].eq(0)):
            alarm[0] = host[Host.HAS_TIMER] = 1


def define(module: ModuleOp) -> None:
    with c_function(module, "sparsa.core.timer", 1) as (b, _):
        c_call(b, "usleep", b.constant(INTERVAL_MICROSECONDS, I32), result=I32)
        _alarm(b).publish(0, 1)
        returns(b.constant(0))

    with c_function(module, "sparsa.core.answer", 1) as (b, (call,)):
        context, alarm = Words(call), _alarm(b)
        with b.when(_is_main_thread(b) & alarm.observe(0).ne(0) & context.observe(Context.STATUS).eq(0)):
            alarm.publish(0, 0)

            def stop() -> None:
                context.publish(Context.STATUS, INTERRUPTED)
                alarm.publish(0, 1)

            b.branch(_has_raised(context), stop, lambda: _start_timer(b))


def _has_raised(context: Words) -> Value:
    """Runs the handlers of the signals that have come."""
    b, state = context.b, context[Context.PYTHON_STATE]
    with b.when(state.ne(0)):
        c_call(b, "PyEval_RestoreThread", state, result=None)
    has_raised = c_call(b, "PyErr_CheckSignals", result=I32).ne(0)
    with b.when(state.ne(0)):
        c_call(b, "PyEval_SaveThread")
    return has_raised


def _start_timer(b: Builder) -> None:
    host_words(b)[Host.HAS_TIMER] = spawn(b, "sparsa.core.timer").to_index()
