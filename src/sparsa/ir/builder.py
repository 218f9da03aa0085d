"""Builds the ops of one function."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    BoolAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    FunctionType,
    IntegerAttr,
    LocationAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.errors import SparsaError
from sparsa.ir import types
from sparsa.ir.control_flow import ControlFlow, Frame, segments
from sparsa.ir.registry import op_class
from sparsa.ir.types import I1, I64, INDEX
from sparsa.ir.value import Value, ValueLike

SHARES = "sparsa.shares"
"""Marks a `bufferization.clone` that is a second reference, and never a copy."""

_UNKNOWN = UnknownLoc()


@cache
def static_list(*entries: int | None) -> Attribute:
    """MLIR's list of static offsets, sizes or strides; `None` stands for an operand."""
    return DenseArrayBase.from_list(I64, [DYNAMIC_INDEX if entry is None else entry for entry in entries])


@lru_cache(maxsize=4096)
def _literal(text: str, type: Any) -> Attribute:
    """The attribute of a constant. It takes the number as text, because 0.0 and -0.0 are equal keys."""
    if types.is_complex(type):
        parts = (complex(text).real, complex(text).imag)
        return ArrayAttr([FloatAttr(part, type.element_type) for part in parts])
    if types.is_integer(type):
        return IntegerAttr(int(text), type, truncate_bits=True)
    return FloatAttr(float(text), type)


def _wrapped(number: int, type: Attribute) -> int:
    """`number` as a signed integer of this type; i1 is 0 or 1."""
    width = types.bit_width(type)
    half = 0 if width == 1 else 1 << (width - 1)
    return (number + half) % (1 << width) - half


class Builder(ControlFlow):
    """Appends ops to `block`. Constants go to its start, and declarations into `module`."""

    unit = UnitAttr()

    def __init__(self, block: Block, module: ModuleOp) -> None:
        self.frames = [Frame(block)]
        self.module = module
        self.location: LocationAttr = _UNKNOWN
        self._entry = block
        self._constants: dict[tuple[str, Attribute], Value] = {}

    def op(
        self,
        name: str,
        operands: Sequence[Value],
        result_types: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] = {},
        regions: Sequence[Region] = (),
        attributes: Mapping[str, Attribute] = {},
    ) -> Operation:
        op = op_class(name).create(
            operands=[operand.ssa for operand in operands],
            result_types=result_types,
            properties=properties,
            attributes=attributes,
            regions=regions,
            location=self.location,
        )
        self.frames[-1].block.add_op(op)
        return op

    def value(
        self,
        name: str,
        operands: Sequence[Value],
        type: Attribute,
        properties: Mapping[str, Attribute] = {},
        regions: Sequence[Region] = (),
        attributes: Mapping[str, Attribute] = {},
    ) -> Value:
        """The one result of a new op."""
        return Value(self, self.op(name, operands, (type,), properties, regions, attributes).results[0])

    def results(self, op: Operation) -> list[Value]:
        return [Value(self, result) for result in op.results]

    def constant(self, number: complex, type: Attribute = INDEX) -> Value:
        if (lanes := types.lanes_of(type)) is not None:
            return self.broadcast(self.constant(number, types.scalar_of(type)), lanes)
        known = _wrapped(int(number.real), type) if types.is_integer(type) else None
        key = (repr(number + 0 if isinstance(number, bool) else number) if known is None else str(known), type)
        value = self._constants.get(key)
        if value is None:
            name = "complex.constant" if types.is_complex(type) else "arith.constant"
            op = op_class(name).create(result_types=(type,), properties={"value": _literal(*key)})
            Rewriter.insert_op(op, InsertPoint.at_start(self._entry))
            value = self._constants[key] = Value(self, op.results[0], known)
        return value

    def flag(self, truth: bool) -> Value:
        return self.constant(truth, I1)

    def operand(self, operand: ValueLike, type: Attribute = INDEX) -> Value:
        """`operand` as a value; a Python number gets `type`."""
        return operand if isinstance(operand, Value) else self.constant(operand, type)

    def unify(self, left: Value, right: ValueLike) -> tuple[Value, Value]:
        """Both operands with one type: a scalar beside a vector is broadcast."""
        if not isinstance(right, Value):
            return left, self.constant(right, left.type)
        if left.type is right.type:
            return left, right
        lanes = left.lanes or right.lanes
        return self.broadcast(left, lanes), self.broadcast(right, lanes)

    def select(self, condition: Value, then: ValueLike, otherwise: ValueLike, is_unpredictable: bool = False) -> Value:
        if isinstance(then, Value):
            then, otherwise = self.unify(then, otherwise)
        else:
            otherwise, then = self.unify(self.operand(otherwise), then)
        if condition.constant is not None or then is otherwise:
            return then if condition.constant else otherwise
        then, otherwise = self.broadcast(then, condition.lanes), self.broadcast(otherwise, condition.lanes)
        marks = {"sparsa.unpredictable": self.unit} if is_unpredictable else {}
        return self.value("arith.select", (condition, then, otherwise), then.type, attributes=marks)

    def require(self, condition: Value, error: type[SparsaError], message: str) -> None:
        """Ends the call with `error` unless `condition` holds."""
        if condition.constant != 1:
            kind = {"sparsa.error": StringAttr(error.__name__)}
            self.op("cf.assert", (condition,), (), {"msg": StringAttr(message)}, attributes=kind)

    def call(self, name: str, arguments: Sequence[ValueLike], result_types: Sequence[Attribute] = ()) -> list[Value]:
        """Calls a function, and declares it unless the module has it."""
        values = [self.operand(argument) for argument in arguments]
        block = self.module.body.block
        if all(op.properties.get("sym_name") != StringAttr(name) for op in block.ops):
            block.add_op(function_op(name, [value.type for value in values], result_types, Region(), "private"))
        return self.results(self.op("func.call", values, result_types, {"callee": SymbolRefAttr(name)}))

    def alloc(self, element: Attribute, length: ValueLike, fill: ValueLike | None = None) -> Value:
        """A one-dimensional buffer on the heap, uninitialized unless `fill` is given."""
        initial = None if fill is None else self.operand(fill, element)
        buffer = self.value("memref.alloc", (self.operand(length),), types.memref(element), segments(1, 0))
        if initial is not None:
            self.fill(buffer, initial)
        return buffer

    def realloc(self, buffer: Value, length: ValueLike) -> Value:
        return self.value("memref.realloc", (buffer, self.operand(length)), buffer.type)

    def share(self, buffer: Value) -> Value:
        """A second reference to `buffer`, which needs a `dealloc` of its own."""
        return self.value("bufferization.clone", (buffer,), buffer.type, attributes={SHARES: self.unit})

    def dealloc(self, *buffers: Value) -> None:
        for buffer in buffers:
            self.op("memref.dealloc", (buffer,))

    def fill(self, target: Value, value: ValueLike) -> list[Value]:
        """Sets every element of a memref, or gives a tensor with them set."""
        element, results = target.element_type, [target.type] if target.type.name == "tensor" else []
        body = self.region([element, element], lambda first, _: [first], "linalg.yield")
        return self.results(
            self.op("linalg.fill", (self.operand(value, element), target), results, segments(1, 1), [body])
        )

    def window(self, buffer: Value, start: ValueLike, length: ValueLike) -> Value:
        """A view of part of a one-dimensional buffer."""
        bounds = {"static_offsets": static_list(None), "static_sizes": static_list(None)}
        properties = {**segments(1, 1, 1, 0), **bounds, "static_strides": static_list(1)}
        operands = (buffer, self.operand(start), self.operand(length))
        return self.value("memref.subview", operands, types.window(buffer.element_type), properties)

    def copy(self, source: Value, target: Value) -> None:
        self.op("memref.copy", (source, target))

    def reshape(self, buffer: Value, sizes: Sequence[Value], shape: types.StaticShape) -> Value:
        """The start of a contiguous buffer, seen as a row-major memref of these sizes."""
        strides = [self.constant(1)]
        for size in reversed(sizes[1:]):
            strides.insert(0, strides[0] * size)
        strides = strides[: len(sizes)]
        static_strides = [None if None in shape[dim + 1 :] else stride.constant for dim, stride in enumerate(strides)]
        dynamic_sizes = [size for size, extent in zip(sizes, shape) if extent is None]
        dynamic_strides = [stride for stride, known in zip(strides, static_strides) if known is None]
        properties = {
            **segments(1, 0, len(dynamic_sizes), len(dynamic_strides)),
            "static_offsets": static_list(0),
            "static_sizes": static_list(*shape),
            "static_strides": static_list(*static_strides),
        }
        operands = (buffer, *dynamic_sizes, *dynamic_strides)
        return self.value("memref.reinterpret_cast", operands, types.memref(buffer.element_type, shape), properties)

    def broadcast(self, value: Value, lanes: int | None) -> Value:
        if lanes is None or value.lanes is not None:
            return value
        return self.value("vector.broadcast", (value,), types.vector(value.type, lanes))

    def lane_numbers(self, lanes: int, type: Attribute = INDEX) -> Value:
        if isinstance(lanes, types.Scalable):
            return self.value("vector.step", (), types.vector(INDEX, lanes)).from_index(type)
        numbers = DenseIntOrFPElementsAttr.from_list(types.vector(type, lanes), list(range(lanes)))
        return self.value("arith.constant", (), numbers.type, {"value": numbers})

    def lane_count(self, lanes: int) -> Value:
        if isinstance(lanes, types.Scalable):
            return self.value("vector.vscale", (), INDEX) * lanes
        return self.constant(lanes)

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """A mask of the first `count` lanes."""
        return self.value("vector.create_mask", (count,), types.vector(I1, lanes))

    def load_vector(self, buffer: Value, start: ValueLike, lanes: int, mask: Value | None = None) -> Value:
        """Loads consecutive elements. Lanes outside `mask` are not read, and come out as zero."""
        type, address = types.vector(buffer.element_type, lanes), (buffer, self.operand(start))
        if mask is None:
            return self.value("vector.load", address, type)
        return self.value("vector.maskedload", (*address, mask, self.constant(0, type)), type)

    def store_vector(self, buffer: Value, start: ValueLike, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.op("vector.store", (value, buffer, self.operand(start)))
        else:
            self.op("vector.maskedstore", (buffer, self.operand(start), mask, value))

    def stream_vector(self, buffer: Value, start: Value, value: Value) -> None:
        """Stores past the caches. The address must be aligned to the vector, or to a cache line."""
        self.op("vector.store", (value, buffer, start), attributes={"sparsa.streams": self.unit})

    def prefetch(self, buffer: Value, index: Value, is_write: bool = False) -> None:
        """Asks for an element to be cached. It is a hint, so `index` may lie anywhere."""
        hints = {"isWrite": BoolAttr.from_bool(is_write), "isDataCache": BoolAttr.from_bool(True)}
        self.op("memref.prefetch", (buffer, index), (), {**hints, "localityHint": IntegerAttr(3, types.I32)})

    def gather(self, buffer: Value, start: Value, offsets: Value, mask: Value | None) -> Value:
        type = types.shaped_like(offsets.type, buffer.element_type)
        mask = mask if mask is not None else self.constant(True, types.shaped_like(type, I1))
        return self.value("vector.gather", (buffer, start, offsets, mask, self.constant(0, type)), type)

    def scatter(self, buffer: Value, start: Value, offsets: Value, mask: Value | None, value: Value) -> None:
        mask = mask if mask is not None else self.constant(True, types.shaped_like(value.type, I1))
        self.op("vector.scatter", (buffer, start, offsets, mask, value))

    def lane(self, value: Value, number: int) -> Value:
        return self.value("vector.extract", (value,), value.element_type, {"static_position": static_list(number)})

    def shuffle(self, value: Value, lanes: Sequence[int]) -> Value:
        type = types.vector(value.element_type, len(lanes))
        return self.value("vector.shuffle", (value, value), type, {"mask": static_list(*lanes)})


def function_op(
    name: str, inputs: Sequence[Attribute], outputs: Sequence[Attribute], body: Region, visibility: str
) -> Operation:
    """A `func.func`, which is only a declaration if `body` is empty."""
    properties = {
        "sym_name": StringAttr(name),
        "function_type": FunctionType.from_lists(inputs, outputs),
        "sym_visibility": StringAttr(visibility),
    }
    return op_class("func.func").create(properties=properties, regions=[body])


@contextmanager
def function(
    module: ModuleOp, name: str, inputs: Sequence[Attribute], *marks: str, visibility: str = "public"
) -> Iterator[tuple[Builder, list[Value]]]:
    """Defines a function whose results are what its body returns. `marks` are unit attributes."""
    block = Block(arg_types=inputs)
    b = Builder(block, module)
    yield b, [Value(b, argument) for argument in block.args]
    if block.last_op is None or block.last_op.name != "func.return":
        b.op("func.return", ())
    assert block.last_op is not None
    op = function_op(name, inputs, block.last_op.operand_types, Region(block), visibility)
    op.attributes.update(dict.fromkeys(marks, b.unit))
    module.body.block.add_op(op)
