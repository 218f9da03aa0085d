"""Raw memory, C calls and locks for the builder. Addresses are `index` values."""

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute

from sparsa.ir.builder import Builder, function
from sparsa.ir.types import I1, I32, I64, INDEX
from sparsa.ir.value import Value, ValueLike
from sparsa.runtime.abi import Host

WORD = 8


class Words:
    """The 64-bit words from an address on."""

    def __init__(self, address: Value) -> None:
        self.b = address.b
        self.address = address

    def at(self, word: ValueLike) -> Value:
        return self.address + word * WORD

    def __getitem__(self, word: ValueLike) -> Value:
        return load(self.at(word), INDEX)

    def __setitem__(self, word: ValueLike, value: ValueLike) -> None:
        self.b.op("native.store", (self.at(word), self.b.operand(value)))

    def observe(self, word: ValueLike) -> Value:
        """Loads a word that other threads write."""
        return self.b.value("native.load", (self.at(word),), INDEX, attributes={"atomic": self.b.unit})

    def publish(self, word: ValueLike, value: ValueLike) -> None:
        """Stores a word that other threads read, after everything stored before."""
        self.b.op("native.store", (self.at(word), self.b.operand(value)), attributes={"atomic": self.b.unit})

    def fetch_add(self, word: ValueLike, amount: ValueLike) -> Value:
        return self.b.value("native.fetch_add", (self.at(word), self.b.operand(amount)), INDEX)

    def exchange(self, word: ValueLike, expected: ValueLike, new: ValueLike) -> Value:
        """Whether the word held `expected`, in which case it now holds `new`."""
        operands = (self.at(word), self.b.operand(expected), self.b.operand(new))
        return self.b.value("native.compare_exchange", operands, I1)

    @contextmanager
    def locked(self, word: int) -> Iterator[None]:
        with self.b.while_(lambda: ~self.exchange(word, 0, 1)):
            c_call(self.b, "sched_yield", result=I32)
        yield
        self.publish(word, 0)


def load(address: Value, type: Attribute) -> Value:
    return address.b.value("native.load", (address,), type)


def c_call(b: Builder, callee: str | Value, *arguments: ValueLike, result: Attribute | None = INDEX) -> Value:
    """Calls a C function by name or address. Without a `result` type, the value returned is 0."""
    operands = [b.operand(argument) for argument in arguments]
    result_types = () if result is None else (result,)
    if isinstance(callee, str):
        op = b.op("native.call", operands, result_types, attributes={"symbol": StringAttr(callee)})
    else:
        op = b.op("native.call", (callee, *operands), result_types)
    return b.constant(0) if result is None else b.results(op)[0]


def address_of(b: Builder, symbol: str, is_optional: bool = False) -> Value:
    """The address of a function or global. That of an optional one is 0 if the C library lacks it."""
    attributes = {"symbol": StringAttr(symbol)} | ({"optional": b.unit} if is_optional else {})
    return b.value("native.address", (), INDEX, attributes=attributes)


def c_string(b: Builder, text: str) -> Value:
    return b.value("native.text", (), INDEX, attributes={"value": StringAttr(text)})


def global_words(b: Builder, symbol: str, count: int) -> Words:
    attributes = {"symbol": StringAttr(symbol), "bytes": IntegerAttr(count * WORD, I64)}
    return Words(b.value("native.address", (), INDEX, attributes=attributes))


def stack_words(b: Builder, count: ValueLike) -> Words:
    return Words(b.value("native.stack", (b.operand(count * WORD),), INDEX))


def cleared_words(b: Builder, count: int) -> Words:
    """Words on the stack that start as zeros."""
    words = stack_words(b, count)
    c_call(b, "memset", words.address, b.constant(0, I32), count * WORD)
    return words


def host_words(b: Builder) -> Words:
    return global_words(b, "sparsa.core.host", Host.SIZE)


@contextmanager
def c_function(module: ModuleOp, name: str, arity: int, public: bool = False) -> Iterator[tuple[Builder, list[Value]]]:
    """Defines a function of `arity` words, with no hidden context."""
    visibility = "public" if public else "private"
    with function(module, name, [INDEX] * arity, "sparsa.native", visibility=visibility) as defined:
        yield defined


def returns(*values: Value) -> None:
    values[0].b.op("func.return", values)
