"""MLIR's `_mlir_ciface_` convention, and the wrappers that go from it to generated functions.

A memref or dense tensor is a descriptor: allocated pointer, aligned pointer, offset, sizes, strides.
A sparse tensor is a descriptor for each buffer, its level sizes, and the used length of each buffer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from xdsl.dialects.builtin import AnyFloat, MemRefType, ModuleOp, TensorType
from xdsl.ir import Attribute, Operation

from sparsa.backend.llvm_types import alignment, byte_size
from sparsa.emit.storage import buffer_types, product
from sparsa.errors import CompileError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, text_of
from sparsa.ir.builder import Builder, function
from sparsa.ir.generic import sizes_of
from sparsa.ir.value import Value, ValueLike
from sparsa.mlir.lowering.memrefs import row_major_strides
from sparsa.native import c_entry
from sparsa.native.machine import WORD, Words, c_call, c_string, cleared_words, global_words, load, returns, stack_words
from sparsa.runtime.abi import BORROWED, ENTRY_PREFIX, Context

PREFIX = "_mlir_ciface_"


class Descriptor(IntEnum):
    ALLOCATED = 0
    ALIGNED = 1
    OFFSET = 2
    SIZES = 3


@dataclass(frozen=True)
class CValue:
    """One C parameter, or one member of the results: a scalar, or a descriptor if `type` is a memref."""

    suffix: str
    type: Attribute


@dataclass(frozen=True)
class Prototype:
    """A function as C sees it."""

    name: str
    inputs: Sequence[Attribute]
    outputs: Sequence[Attribute]

    @property
    def returns_scalar(self) -> bool:
        """Otherwise any results go through a first pointer argument."""
        return [isinstance(part.type, MemRefType) for type in self.outputs for part in parts_of(type)] == [False]


def _is_real(type: Attribute) -> bool:
    if types.is_integer(type):
        return types.bit_width(type) in (1, 8, 16, 32, 64)
    return isinstance(type, AnyFloat) or type.name == "llvm.ptr"


def has_c_form(type: Attribute) -> bool:
    """Whether a value of this type can cross to or from C."""
    if encoding := types.encoding_of(type):
        is_batched = any(level.type.keyword == "batch" for level in encoding.levels)
        if encoding.slices or is_batched:
            return False
    element = types.element_of(type) if isinstance(type, TensorType | MemRefType) else type
    return _is_real(element) or types.is_complex(element)


def parts_of(type: Attribute) -> list[CValue]:
    """What C passes for one value of this type."""
    if types.is_complex(type):
        return [CValue(suffix, types.element_of(type)) for suffix in ("_re", "_im")]
    if not isinstance(type, TensorType):
        return [CValue("", type)]
    if (encoding := types.encoding_of(type)) is None:
        return [CValue("", types.memref(type.element_type, types.shape_of(type)))]
    names = [*(f"_{field.kind}{field.level}" for field in layout_of(encoding).fields), "_values"]
    numbers = [*(f"_level{level}_size" for level in range(len(encoding.levels))), *(f"{x}_used" for x in names)]
    return [*map(CValue, names, buffer_types(encoding, type.element_type)), *(CValue(x, types.INDEX) for x in numbers)]


def _scalar_in_c(type: Attribute) -> Attribute:
    """A C bool is a whole byte, and a pointer or descriptor travels as an address."""
    is_pointer = isinstance(type, MemRefType) or type.name == "llvm.ptr"
    return types.I8 if type == types.I1 else types.INDEX if is_pointer else type


class _Wrapper:
    """The body of a wrapper. The generated function's entry takes and gives one word for each part of a value."""

    def __init__(self, b: Builder, name: str) -> None:
        self.b, self.name = b, name
        self.context = c_entry.begin_call(b)

    def require(self, condition: Value, message: str) -> None:
        with self.b.when(~condition):
            self.context.publish(Context.STATUS, c_string(self.b, f"ShapeError:{PREFIX}{self.name}: {message}"))

    def argument_words(self, type: Attribute, given: Sequence[Value], label: str) -> list[Value]:
        if (encoding := types.encoding_of(type)) is not None:
            return self._sparse_words(type, encoding, given, label)
        memref = parts_of(type)[0].type
        if not isinstance(memref, MemRefType):
            return list(given)
        descriptor, shape = Words(given[0]), types.shape_of(memref)
        sizes = [descriptor[Descriptor.SIZES + dim] for dim in range(len(shape))]
        strides = [descriptor[Descriptor.SIZES + len(shape) + dim] for dim in range(len(shape))]
        count = product(self.b, sizes)
        fixed = list(memref.get_strides() or ()) if types.is_strided(memref) else row_major_strides(self.b, sizes)
        for dim, (size, extent, stride, wanted) in enumerate(zip(sizes, shape, strides, fixed)):
            self.require(size >= 0 if extent is None else size.eq(extent), f"{label} has the wrong size {dim}")
            if wanted is not None:
                is_unused = (size <= 1) | count.eq(0)
                self.require(stride.eq(wanted) | is_unused, f"stride {dim} of {label} is not the one of its type")
        return [*self._borrowed(descriptor, memref, count), *sizes, *(strides if types.is_strided(memref) else ())]

    def _borrowed(self, descriptor: Words, memref: Attribute, count: Value) -> list[Value]:
        data = descriptor[Descriptor.ALIGNED] + descriptor[Descriptor.OFFSET] * byte_size(types.element_of(memref))
        # Kernels may read the start of an empty buffer and ignore it.
        nothing = global_words(self.b, "sparsa.core.nothing", 16).address
        return [self.b.constant(BORROWED), self.b.select(count.eq(0), nothing, data)]

    def _sparse_words(self, type: Attribute, encoding: Encoding, given: Sequence[Value], label: str) -> list[Value]:
        buffers = buffer_types(encoding, types.element_of(type))
        level_sizes, lengths = given[len(buffers) : -len(buffers)], given[-len(buffers) :]
        shape = types.shape_of(type)
        words = [
            product(self.b, [size for level, size in zip(encoding.levels, level_sizes) if level.dim == dim])
            if extent is None
            else self.b.constant(extent)
            for dim, extent in enumerate(shape)
        ]
        for number, (level, size) in enumerate(zip(encoding.levels, level_sizes)):
            self.require(size.eq(level.size(words)), f"level {number} of {label} has the wrong size")
        for address, memref, length in zip(given, buffers, lengths):
            descriptor = Words(address)
            self.require(length.within(descriptor[Descriptor.SIZES] + 1), f"a buffer of {label} is too short")
            words += [*self._borrowed(descriptor, memref, length), length]
        return words

    def store_result(self, type: Attribute, source: _Memory, target: _Memory) -> None:
        encoding = types.encoding_of(type)
        sizes = [source.take_word() for _ in types.shape_of(type)] if encoding else []
        lengths = []
        for part in parts_of(type):
            if isinstance(part.type, MemRefType):
                lengths.append(self._store_descriptor(part.type, isinstance(type, MemRefType), source, target))
            elif encoding is None:
                target.put(source.take(_scalar_in_c(part.type)))
        for number in [*(level.size(sizes) for level in encoding.levels), *lengths] if encoding else ():
            target.put(number)

    def _store_descriptor(self, memref: MemRefType, is_view: bool, source: _Memory, target: _Memory) -> Value:
        """Gives the number of elements."""
        b, owner, data = self.b, source.take_word(), source.take_word()
        given = [(source.take_word(), extent) for extent in types.shape_of(memref)]
        sizes = [size if extent is None else b.constant(extent) for size, extent in given]
        strides = [source.take_word() for _ in sizes] if types.is_strided(memref) else row_major_strides(b, sizes)
        pointers, count = target.put(0), product(b, sizes)
        for word in (data, 0, *sizes, *strides):
            target.put(word)
        size = count * byte_size(memref.element_type)
        c_call(b, "sparsa.core.hand_over", self.context.address, owner, pointers, size, int(is_view), result=None)
        return count


class _Memory:
    """A place in memory that moves on: by words when it takes, and as through a C struct when it puts."""

    def __init__(self, start: Value) -> None:
        self.start, self.offset = start, 0

    def take(self, type: Attribute) -> Value:
        self.offset += WORD
        return load(self.start + (self.offset - WORD), type)

    def take_word(self) -> Value:
        return self.take(types.INDEX)

    def put(self, operand: ValueLike) -> Value:
        """Gives the address."""
        value = self.start.b.operand(operand)
        self.offset += -self.offset % alignment(value.type)
        address, self.offset = self.start + self.offset, self.offset + byte_size(value.type)
        Words(address)[0] = value
        return address


def _word_count(type: Attribute) -> int:
    """At least as many as the entry uses."""
    ranks = [len(types.shape_of(x.type)) if isinstance(x.type, MemRefType) else 0 for x in parts_of(type)]
    return sum(2 + 2 * rank for rank in ranks)


def define_wrapper(module: ModuleOp, signature: Prototype) -> None:
    """Adds the `_mlir_ciface_` function that checks C's arguments and calls the entry."""
    has_pointer = bool(signature.outputs) and not signature.returns_scalar
    parameters = [_scalar_in_c(part.type) for type in signature.inputs for part in parts_of(type)]
    listed = [types.INDEX] * has_pointer + parameters
    with function(module, PREFIX + signature.name, listed, "sparsa.native") as (b, arguments):
        given = iter(arguments[has_pointer:])
        call, words = _Wrapper(b, signature.name), []
        for number, type in enumerate(signature.inputs):
            words += call.argument_words(type, [next(given) for _ in parts_of(type)], f"arg{number}")
        inputs = stack_words(b, len(words) + 1)
        outputs = cleared_words(b, sum(map(_word_count, signature.outputs)) + 1)
        for number, word in enumerate(words):
            inputs[number] = word
        context = call.context
        with b.when(context[Context.STATUS].eq(0)):
            c_call(b, ENTRY_PREFIX + signature.name, context.address, inputs.address, outputs.address, result=None)
        if has_pointer:
            source, target = _Memory(outputs.address), _Memory(arguments[0])

            def store_results() -> None:
                for type in signature.outputs:
                    call.store_result(type, source, target)

            b.branch(
                context[Context.STATUS].eq(0),
                store_results,
                lambda: c_call(b, "memset", target.start, b.constant(0, types.I32), target.offset),
            )
        c_entry.end_call(context)
        if signature.returns_scalar:
            returns(load(outputs.address, _scalar_in_c(signature.outputs[0])))


def define_import(module: ModuleOp, declaration: Operation) -> None:
    """Sends the calls of a declared function to the `_mlir_ciface_` function that the user links in."""
    name, type = text_of(declaration, "sym_name"), attribute(declaration, "function_type")
    signature = Prototype(name, tuple(type.inputs), tuple(type.outputs))
    is_supported = all(has_c_form(x) and not types.is_strided(x) for x in signature.inputs)
    if not is_supported or (signature.outputs and not signature.returns_scalar):
        raise CompileError(f"the C function {name!r} may take scalars and contiguous buffers, and return one scalar")
    module.body.block.erase_op(declaration)
    with function(module, name, signature.inputs, visibility="private") as (b, given):
        arguments = [_describe(x) if isinstance(x.type, MemRefType) else x for x in given]
        result = c_call(b, PREFIX + name, *arguments, result=next(iter(signature.outputs), None))
        b.op("func.return", [result] * len(signature.outputs))


def _describe(memref: Value) -> Value:
    """The address of a descriptor on the stack."""
    b, sizes = memref.b, sizes_of(memref)
    data = b.value("memref.extract_aligned_pointer_as_index", (memref,), types.INDEX)
    target = _Memory(stack_words(b, Descriptor.SIZES + 2 * len(sizes)).address)
    for word in (data, data, 0, *sizes, *row_major_strides(b, sizes)):
        target.put(word)
    return target.start
