"""One function in CPython's fast-call convention that calls any kernel.

It spreads ints and ndarrays into words, releases the GIL, and wraps the results in ndarrays that own
their buffers. Its `self` is a tuple that starts with the kernel's `EntryInfo`.
"""

from enum import IntEnum

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.tuning import Tuning
from sparsa.ir.types import I32
from sparsa.ir.value import Value
from sparsa.native import signals
from sparsa.native.allocator import Header, is_owned, unlist
from sparsa.native.machine import WORD, Words, address_of, c_call, c_function, host_words, load, returns, stack_words
from sparsa.runtime.abi import BORROWED, INTERRUPTED, Context, EntryInfo, Host

_OBJECT_WORDS = object.__basicsize__ // WORD
_TYPE = _OBJECT_WORDS - 1
_TUPLE_ITEMS = tuple.__basicsize__ // WORD
_C_CONTIGUOUS_AND_ALIGNED = 0x101
_WRITEABLE = 0x400


class Array(IntEnum):
    """The words of NumPy's `PyArrayObject`."""

    DATA = _OBJECT_WORDS
    RANK = _OBJECT_WORDS + 1
    SHAPE = _OBJECT_WORDS + 2
    FLAGS = _OBJECT_WORDS + 6


def define(module: ModuleOp, tuning: Tuning) -> None:
    signals.define(module)
    _define_wrap(module)
    with c_function(module, "sparsa.core.call", 3, public=True) as (b, (self, arguments, count)):
        signature = Words(Words(Words(self)[_TUPLE_ITEMS])[Array.DATA])
        context, copies = stack_words(b, Context.SIZE), stack_words(b, count)
        inputs = stack_words(b, _word_count(Words(arguments), count))
        outputs = stack_words(b, signature[EntryInfo.RESULT_WORDS])
        c_call(b, "memset", context.address, b.constant(0, I32), Context.SIZE * WORD)
        weight, copy_count = _spread(context, Words(arguments), count, inputs, copies, tuning)
        with b.when(context[Context.STATUS].eq(0)):
            is_long = signature[EntryInfo.IS_LONG].ne(0) | ~weight.within(tuning.lightest_without_gil)
            signals.watch(context)
            with b.when(is_long):
                context[Context.PYTHON_STATE] = c_call(b, "PyEval_SaveThread")
            c_call(b, signature[EntryInfo.FUNCTION], context.address, inputs.address, outputs.address, result=None)
            with b.when(is_long):
                c_call(b, "PyEval_RestoreThread", context[Context.PYTHON_STATE], result=None)
        result, status = b.variable(0), context[Context.STATUS]
        with b.when(status.eq(0)):
            result.set(_gather(context, signature, outputs))
        _free_the_rest(context, result.get().ne(0))
        with b.when(status.ne(0)):
            _raise(status)
        with b.for_(0, copy_count) as number:
            _drop(copies[number])
        returns(result.get())


def _drop(python_object: Value) -> None:
    c_call(python_object.b, "Py_DecRef", python_object, result=None)


def _is_int(argument: Value) -> Value:
    return Words(argument)[_TYPE].eq(address_of(argument.b, "PyLong_Type"))


def _word_count(arguments: Words, count: Value) -> Value:
    """How many words `_spread` writes. They lie on the caller's stack, which may be small."""
    b, words = count.b, count.b.variable(count)
    with b.for_(0, count) as number, b.when(~_is_int(arguments[number])):
        words.add(load(Words(arguments[number]).at(Array.RANK), I32).to_index() + 1)
    return words.get()


def _spread(
    context: Words, arguments: Words, count: Value, words: Words, copies: Words, tuning: Tuning
) -> tuple[Value, Value]:
    """Writes the arguments' words. Returns their weight, and how many arrays had to be copied."""
    b = count.b
    cursor, weight, copy_count = b.variable(0), b.variable(0), b.variable(0)

    def push(word: Value) -> None:
        words[cursor.get()] = word
        cursor.add(1)

    def spread_int(argument: Value) -> None:
        number = c_call(b, "PyLong_AsLongLong", argument)
        push(number)
        weight.add(number.min(tuning.lightest_without_gil))

    def spread_array(argument: Value) -> None:
        usable = b.variable(argument)
        flags = load(Words(argument).at(Array.FLAGS), I32)
        with b.when((flags & _C_CONTIGUOUS_AND_ALIGNED).ne(_C_CONTIGUOUS_AND_ALIGNED)):
            copy = copies[copy_count.get()] = c_call(b, host_words(b)[Host.ARRAY_COPY], argument, b.constant(0, I32))
            copy_count.add(1)
            b.branch(copy.ne(0), lambda: usable.set(copy), lambda: context.publish(Context.STATUS, INTERRUPTED))
        array, elements = Words(usable.get()), b.variable(1)
        start = cursor.get()
        cursor.add(2)
        with b.for_(0, load(array.at(Array.RANK), I32).to_index()) as dim:
            size = Words(array[Array.SHAPE])[dim]
            push(size)
            elements.set(elements.get() * size)
        words[start] = usable.get() | BORROWED
        # Kernels may read the first element of an empty buffer and ignore it.
        words[start + 1] = b.select(elements.get().eq(0), host_words(b).address, array[Array.DATA])
        weight.add(elements.get())

    with b.for_(0, count) as number:
        argument = arguments[number]
        b.branch(_is_int(argument), lambda: spread_int(argument), lambda: spread_array(argument))
    return weight.get(), copy_count.get()


def _gather(context: Words, signature: Words, words: Words) -> Value:
    """The one result, a tuple of several, or 0 if Python has raised."""
    b, count = signature.b, signature[EntryInfo.RESULT_COUNT]
    result, cursor = b.variable(0), b.variable(words.address)
    with b.when(count.ne(1)):
        result.set(c_call(b, "PyTuple_New", count))
    with b.for_(0, count) as number:
        dtype, rank = (signature[number * 2 + (EntryInfo.RESULTS + word)] for word in (0, 1))
        item, first = b.variable(0), Words(cursor.get())[0]

        def replace() -> None:
            _drop(result.get())
            result.set(item.get())

        def append() -> None:
            Words(result.get())[number + _TUPLE_ITEMS] = item.get()

        with b.when(count.eq(1) | result.get().ne(0)):
            b.branch(
                dtype.eq(0),
                lambda: item.set(c_call(b, "PyLong_FromLongLong", first)),
                lambda: item.set(c_call(b, "sparsa.core.wrap", cursor.get(), dtype, rank)),
            )
            b.branch(count.eq(1) | item.get().eq(0), replace, append)
        with b.when(item.get().eq(0) & dtype.ne(0)):
            c_call(b, "sparsa.core.release", context.address, first, result=None)
        cursor.add(b.select(dtype.eq(0), 1, rank + 2) * WORD)
    return result.get()


def _define_wrap(module: ModuleOp) -> None:
    with c_function(module, "sparsa.core.finalize", 1) as (b, (capsule,)):
        data = c_call(b, "PyCapsule_GetPointer", capsule, 0)
        with b.when(Words(data).fetch_add(Header.REFERENCES, -1).eq(1)):
            c_call(b, "sparsa.core.recycle", data, result=None)

    with c_function(module, "sparsa.core.wrap", 3) as (b, (address, dtype, rank)):
        memref, host, base = Words(address), host_words(b), b.variable(0)
        owner = memref[0]
        c_call(b, "Py_IncRef", dtype, result=None)
        flags = b.select(is_owned(owner), b.constant(_WRITEABLE, I32), 0)
        arguments = (host[Host.ARRAY_TYPE], dtype, rank.from_index(I32), memref.at(2), 0, memref[1], flags, 0)
        array = b.variable(c_call(b, host[Host.ARRAY_NEW], *arguments))

        def adopt() -> None:
            unlist(owner)
            base.set(c_call(b, "PyCapsule_New", owner, 0, address_of(b, "sparsa.core.finalize")))

        def borrow() -> None:
            base.set(owner & ~BORROWED)
            c_call(b, "Py_IncRef", base.get(), result=None)

        def copy() -> None:
            # Data that lives in the code is copied. An owner has no base only if Python has raised.
            view = array.get()
            array.set(0)
            with b.when(owner.eq(0)):
                array.set(c_call(b, host[Host.ARRAY_COPY], view, b.constant(0, I32)))
            _drop(view)

        with b.when(array.get().ne(0)):
            b.branch(is_owned(owner), adopt, borrow)
            set_base = host[Host.ARRAY_SET_BASE]
            b.branch(base.get().ne(0), lambda: c_call(b, set_base, array.get(), base.get(), result=I32), copy)
        # NumPy sets the writeable flag, as SciPy does on an index, only for an array that has a writeable base.
        with b.when(array.get().ne(0) & is_owned(owner)):
            inner = array.get()
            c_call(b, "Py_IncRef", dtype, result=None)
            array.set(c_call(b, host[Host.ARRAY_NEW], *arguments))
            with b.when(array.get().ne(0)):
                c_call(b, host[Host.ARRAY_SET_BASE], array.get(), inner, result=I32)
            with b.when(array.get().eq(0)):
                # The buffer is already adopted, so a failure here must not fail the call.
                c_call(b, "PyErr_Clear", result=None)
                array.set(inner)
        returns(array.get())


def _raise(status: Value) -> None:
    b = status.b
    with b.when(c_call(b, "PyErr_Occurred").eq(0)):
        number = c_call(b, "PyLong_FromLongLong", status)
        with b.when(number.ne(0)):
            c_call(b, "PyObject_CallOneArg", host_words(b)[Host.RAISE], number)
            _drop(number)


def _free_the_rest(context: Words, has_succeeded: Value) -> None:
    b, host = context.b, host_words(context.b)
    data = b.variable(context[Context.ALLOCATIONS])
    with b.while_(lambda: data.get().ne(0)):
        following = Words(data.get())[Header.NEXT]
        c_call(b, "sparsa.core.recycle", data.get(), result=None)
        host[Host.LEAKS] = host[Host.LEAKS] + has_succeeded.to_index()
        data.set(following)
