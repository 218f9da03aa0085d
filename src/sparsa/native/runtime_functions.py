"""The functions of MLIR's runtime that programs declare, and those behind opaque tensors.

A module gets a definition for each that it calls. They need only the C library.
"""

import re
import time
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Attribute

from sparsa.backend.llvm_types import parts_of
from sparsa.errors import CompileError, ExecutionError
from sparsa.ir import types
from sparsa.ir.attributes import attribute, text_of
from sparsa.ir.builder import Builder, function
from sparsa.ir.enums import keyword
from sparsa.ir.opaque_types import POINTER
from sparsa.ir.types import I32, INDEX
from sparsa.ir.value import Value
from sparsa.native.machine import WORD, Words, c_call, c_string, global_words, stack_words

type RuntimeBody = Callable[..., Sequence[Value] | None]
"""Takes the builder and the arguments, with pointers and one-dimensional memrefs as words, and gives such results."""

PRINT_ADDRESS = "printAddress"
PRINTERS: dict[str, RuntimeBody] = {}
"""The bodies that are one `vector.print`."""

_BODIES: list[tuple[str, str, RuntimeBody]] = []
_MEMREF_WORDS = 3
_TWISTER_WORDS, _TWISTER_SHIFT, _LOW_BITS = 624, 397, 0xFFFFFFFF


def _defines(pattern: str, signature: str) -> Callable[[RuntimeBody], RuntimeBody]:
    """`signature` has the LLVM types of the arguments and results, with `w` for i64 and ptr."""

    def register(body: RuntimeBody) -> RuntimeBody:
        _BODIES.append((pattern, signature, body))
        return body

    return register


def _word_types(given: Sequence[Attribute]) -> list[list[Attribute]]:
    is_words = [isinstance(type, MemRefType) or type in (POINTER, types.I64) for type in given]
    return [[INDEX] * len(parts_of(type)) if words else [type] for type, words in zip(given, is_words)]


def _recast(b: Builder, values: Sequence[Value], to: Sequence[Attribute]) -> list[Value]:
    return b.results(b.op("builtin.unrealized_conversion_cast", values, to))


def is_runtime_function(name: str) -> bool:
    """Whether a module that declares the function gets a definition."""
    return any(re.fullmatch(pattern, name) for pattern, _, _ in _BODIES)


def define_runtime_functions(module: ModuleOp) -> None:
    """Replaces declarations by definitions."""
    for op in list(module.body.block.ops):
        name = text_of(op, "sym_name")
        if op.name != "func.func" or op.regions[0].blocks or not is_runtime_function(name):
            continue
        expected, body = next((signature, body) for pattern, signature, body in _BODIES if re.fullmatch(pattern, name))
        declared = attribute(op, "function_type")
        inputs, outputs = (list(side) for side in (declared.inputs, declared.outputs))
        words = [[part for parts in _word_types(side) for part in parts] for side in (inputs, outputs)]
        if " -> ".join(" ".join("w" if x == INDEX else str(x) for x in side) for side in words).strip() != expected:
            raise CompileError(f"the runtime function '@{name}' is declared with a type that it does not have")
        module.body.block.erase_op(op)
        with function(module, name, inputs, visibility="private") as (b, arguments):
            b.op("func.return", _recast(b, body(b, *_recast(b, arguments, words[0])) or (), outputs))


def _allocate(b: Builder, words: Value | int) -> Words:
    return Words(b.call("sparsa.core.allocate", (words * WORD, 1), [INDEX])[0])


def _release(owner: Value) -> None:
    owner.b.call("sparsa.core.release", (owner,))


@_defines("getTensorFilename", "w -> w")
def _tensor_filename(b: Builder, number: Value) -> list[Value]:
    room = stack_words(b, 4)
    start, rest = b.variable(room.at(3)), b.variable(number)
    room[3] = 0
    with b.while_(lambda: rest.get().ne(0) | start.get().eq(room.at(3))):
        start.add(-1)
        b.op("native.store", (start.get(), (rest.get() % 10 + ord("0")).from_index(types.I8)))
        rest.set(rest.get() // 10)
    b.require(number.within(10**12), ExecutionError, "the number of a tensor's file is out of range")
    name = c_call(b, "memcpy", start.get() - len("TENSOR"), c_string(b, "TENSOR"), len("TENSOR"))
    value = c_call(b, "getenv", name)
    for known in range(10):
        b.require(value.ne(0) | number.ne(known), ExecutionError, f"the environment variable TENSOR{known} is not set")
    b.require(value.ne(0), ExecutionError, "the environment variable TENSOR<n> that names a file is not set")
    return [value]


def _host(b: Builder) -> Words:
    return global_words(b, "file_host", 1)


@_defines("sparsaSetFileHost", "w ->")
def _set_file_host(b: Builder, callback: Value) -> None:
    _host(b)[0] = callback


@_defines("sparsaFileRequest", "w w w w -> i1")
def _file_request(b: Builder, path: Value, _: Value, request: Value, __: Value) -> list[Value]:
    b.require(_host(b)[0].ne(0), ExecutionError, "files are read and written only under Python")
    return [c_call(b, _host(b)[0], path, request).ne(0)]


@_defines(PRINT_ADDRESS, "w ->")
def _print_address(b: Builder, address: Value) -> None:
    unpunctuated = {"punctuation": keyword("vector.punctuation", "no_punctuation")}
    b.op("vector.print", _recast(b, [address], [POINTER]), (), unpunctuated)


def _define_printer(name: str, signature: str, punctuation: str, scalar: Attribute | None = None) -> None:
    def body(b: Builder, *value: Value) -> None:
        shown = value if scalar is None else [x.to_index().from_index(scalar) for x in value]
        b.op("vector.print", shown, (), {"punctuation": keyword("vector.punctuation", punctuation)})

    PRINTERS[f"print{name}"] = _defines(f"print{name}", f"{signature} ->".strip())(body)


for _name in ("Newline", "Comma", "Open", "Close"):
    _define_printer(_name, "", _name.lower())
for _name in ("F16", "BF16", "F32", "F64"):
    _define_printer(_name, _name.lower(), "no_punctuation")
_define_printer("I64", "w", "no_punctuation", types.I64)
_define_printer("U64", "w", "no_punctuation", INDEX)


@_defines("rtclock", "-> f64")
def _clock(b: Builder) -> list[Value]:
    now = stack_words(b, 2)
    c_call(b, "clock_gettime", b.constant(time.CLOCK_REALTIME, I32), now.address, result=I32)
    return [now[0].to_float() + now[1].to_float() * 1e-9]


@_defines("rtsrand", "w -> w")
def _seed(b: Builder, seed: Value) -> list[Value]:
    """The state of a 32-bit Mersenne Twister, and then how many numbers it has given."""
    state = _allocate(b, _TWISTER_WORDS + 1)
    state[0] = seed & _LOW_BITS
    with b.for_(1, _TWISTER_WORDS) as slot:
        previous = state[slot - 1]
        state[slot] = ((previous ^ previous >> 30) * 1812433253 + slot) & _LOW_BITS
    return [state.address]


def _draw(state: Words) -> Value:
    b, count = state.b, state[_TWISTER_WORDS]
    own, following, far = ((count + step) % _TWISTER_WORDS for step in (0, 1, _TWISTER_SHIFT))
    joined = state[own] & 0x80000000 | state[following] & 0x7FFFFFFF
    bits = state[own] = state[far] ^ joined >> 1 ^ b.select((joined & 1).ne(0), 0x9908B0DF, 0)
    state[_TWISTER_WORDS] = count + 1
    bits ^= bits >> 11
    bits ^= bits << 7 & 0x9D2C5680
    bits ^= bits << 15 & 0xEFC60000
    return bits ^ bits >> 18


@_defines("rtrand", "w w -> w")
def _random(b: Builder, generator: Value, most: Value) -> list[Value]:
    return [_uniform(Words(generator), most)]


def _uniform(state: Words, most: Value) -> Value:
    """From 0 to `most`, inclusive. Ranges of 32 bits scale one draw, and reject the few that would bias it."""
    b = state.b
    result = b.variable(0)

    def narrow() -> None:
        scaled = b.variable(_draw(state) * (most + 1))
        with b.while_(lambda: (scaled.get() & _LOW_BITS) < (_LOW_BITS - most) % (most + 1)):
            scaled.set(_draw(state) * (most + 1))
        result.set(scaled.get() >> 32)

    def wide() -> None:
        is_done = b.variable(b.flag(False))
        with b.while_(lambda: ~is_done.get()):
            result.set((_draw(state) << 32 | _draw(state)) >> most.convert("math.ctlz", INDEX))
            is_done.set(~most.within(result.get()))

    b.branch(most.within(1 << 32), narrow, wide)
    return result.get()


@_defines("rtdrand", "w ->")
def _free_generator(b: Builder, generator: Value) -> None:
    _release(generator)


@_defines("shuffle", "w w w w ->")
def _shuffle(b: Builder, _: Value, data: Value, length: Value, generator: Value) -> None:
    """One draw serves two slots where it has room for both, as in the C++ library that MLIR is built with."""
    numbers, state = Words(data), Words(generator)

    def place(slot: Value, other: Value) -> None:
        numbers[slot] = numbers[other]
        numbers[other] = slot

    singles = b.select(length < 1 << 16, (2 - length % 2).min(length), length)
    with b.when(length > 0):
        numbers[0] = 0
    with b.for_(1, singles) as slot:
        place(slot, _uniform(state, slot))
    with b.for_(singles, length, 2) as slot:
        both = _uniform(state, (slot + 1) * (slot + 2) - 1)
        place(slot, both // (slot + 2))
        place(slot + 1, both % (slot + 2))


def _slot(tensor: Value, number: Value) -> Words:
    """An opaque tensor has its number of sizes and of slots, the sizes, and a memref in each slot."""
    return Words(Words(tensor).at(2 + Words(tensor)[0] + number * _MEMREF_WORDS))


@_defines("newSparseTensor", "w w -> w")
def _new_tensor(b: Builder, sizes: Value, levels: Value) -> list[Value]:
    slots = levels * 2 + 1
    tensor = _allocate(b, sizes + slots * _MEMREF_WORDS + 2)
    tensor[0], tensor[1] = sizes, slots
    return [tensor.address]


@_defines("delSparseTensor", "w ->")
def _delete_tensor(b: Builder, tensor: Value) -> None:
    with b.for_(0, Words(tensor)[1]) as number:
        _release(_slot(tensor, number)[0])
    _release(tensor)


@_defines("sparseDimSize", "w w -> w")
def _size(b: Builder, tensor: Value, dim: Value) -> list[Value]:
    return [Words(tensor)[dim + 2]]


@_defines("setSparseDimSize", "w w w ->")
def _set_size(b: Builder, tensor: Value, dim: Value, size: Value) -> None:
    Words(tensor)[dim + 2] = size


def _define_accessors(name: str, first_slot: int) -> None:
    """The values are in slot 0, and each level has a pair of slots after it."""

    def slot(tensor: Value, level: Sequence[Value]) -> Words:
        return _slot(tensor, level[0] * 2 + first_slot if level else tensor.b.constant(0))

    def get(b: Builder, tensor: Value, *level: Value) -> list[Value]:
        return [slot(tensor, level)[word] for word in range(_MEMREF_WORDS)]

    def put(b: Builder, tensor: Value, *rest: Value) -> None:
        b.call("sparsa.core.retain", (rest[-_MEMREF_WORDS],))
        for word, part in enumerate(rest[-_MEMREF_WORDS:]):
            slot(tensor, rest[:-_MEMREF_WORDS])[word] = part

    leading = "w w" if first_slot else "w"
    _defines(f"sparse{name}[A-Z]*[0-9]*", f"{leading} -> w w w")(get)
    _defines(f"setSparse{name}[A-Z]*[0-9]*", f"{leading} w w w ->")(put)


for _slot_number, _name in enumerate(("Values", "Positions", "Coordinates")):
    _define_accessors(_name, _slot_number)
