"""Builds a `Program` as `linalg.generic` on tensors. Imported only when a kernel has to be compiled."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.ir.affine import AffineExpr, AffineMap

from sparsa.formats.layout import layout_of
from sparsa.formats.selectors import BlockRole
from sparsa.graph.kind import Kind
from sparsa.graph.nests import is_sum
from sparsa.graph.operations import Combiner, Concatenate, Empty, Gather, IndexNest, Reshape, Scan, Scatter, TopK
from sparsa.graph.program import ByRows, NthResult, Program, Step
from sparsa.graph.to_ir import bodies
from sparsa.ir import types
from sparsa.ir.array_ops import STEP, array_op
from sparsa.ir.attributes import producer
from sparsa.ir.builder import Builder, function, static_list
from sparsa.ir.control_flow import segments
from sparsa.ir.generic import empty, generic, scalar_region, semiring_region, size_of
from sparsa.ir.value import Value
from sparsa.kernel.body import IN_ORDER
from sparsa.runtime.linker import EntryResult

ENTRY = "kernel"


def tensor_type(kind: Kind) -> Attribute:
    return types.tensor(bodies.element_type(kind.dtype), (None,) * kind.ndim, kind.stored)


def results_of(kind: Kind) -> tuple[EntryResult, ...]:
    if kind.encoding is None:
        return (EntryResult(kind.dtype.name, kind.ndim),)
    indices = [EntryResult(field.dtype.name, 1) for field in layout_of(kind.encoding).fields]
    return (*[EntryResult(None)] * kind.ndim, *indices, EntryResult(kind.dtype.name, 1))


def build(program: Program) -> tuple[ModuleOp, dict[str, tuple[EntryResult, ...]]]:
    module = ModuleOp([])
    inputs = [*map(tensor_type, program.inputs), *[types.INDEX] * program.size_count]
    with function(module, ENTRY, inputs, "sparsa.entry") as (b, arguments):
        b.op("func.return", _build_steps(b, program, arguments))
    return module, {ENTRY: tuple(result for number in program.outputs for result in results_of(program.kind(number)))}


def _build_steps(b: Builder, program: Program, arguments: Sequence[Value]) -> list[Value]:
    arrays, sizes = list(arguments[: len(program.inputs)]), arguments[len(program.inputs) :]
    for step in program.steps:
        operands = [arrays[number] for number in step.operands]
        if isinstance(step.op, NthResult):
            owner = operands[0].ssa.owner
            assert isinstance(owner, Operation)
            arrays.append(b.results(owner)[step.op.number])
            continue
        arrays.append(
            _by_rows(b, step.op, operands) if isinstance(step.op, ByRows) else _build_step(b, step, operands, sizes)
        )
        op = arrays[-1].ssa.owner
        assert isinstance(op, Operation)
        op.attributes[STEP] = IntegerAttr(len(arrays) - 1, types.I64)
    return [arrays[number] for number in program.outputs]


def _by_rows(b: Builder, op: ByRows, operands: Sequence[Value]) -> Value:
    """Gives the first result. The body reads whole operands from outside, so that work on them alone can be hoisted."""
    varying = [number for number, role in enumerate(op.roles) if role in (BlockRole.CUT, BlockRole.REDUCED)]
    with b.inside(Block(arg_types=[operands[number].type for number in varying])) as frame:
        own = {number: Value(b, argument) for number, argument in zip(varying, frame.block.args)}
        b.op("scf.yield", _build_steps(b, op.program, [own.get(number, x) for number, x in enumerate(operands)]))
    results = [x.type for x, role in zip(operands, op.roles) if role in (BlockRole.STACKED, BlockRole.REDUCED)]
    properties = {"detail": static_list(*map(int, op.roles))}
    return b.results(b.op("sparsa.by_rows", operands, results, properties, [Region(frame.block)]))[0]


def _build_step(b: Builder, step: Step, operands: Sequence[Value], sizes: Sequence[Value]) -> Value:
    def size(dim: int) -> Value:
        if (slot := step.sizes[dim]) is not None:
            return sizes[slot]
        if not isinstance(step.op, IndexNest):
            # A kernel's result that is measured has a second use, and could not fuse with its reader.
            kernel = producer(operands[0].ssa, "linalg.generic")
            return size_of(operands[0] if kernel is None else Value(b, kernel.operands[-1]), dim)
        if (loop := step.op.result[dim]) is None:
            return b.constant(1)
        return next(size_of(x, own.index(loop)) for x, own in zip(operands, step.op.subscripts) if loop in own)

    target, hints = empty(b, tensor_type(step.result), size), {f"sparsa.{name}": b.unit for name in step.hints}
    detail: Sequence[int] = ()
    regions = []
    match step.op:
        case IndexNest():
            return _generic(step.op, step.result, operands, target, hints)
        case Empty():
            return target
        case Scan(axis, combine):
            detail, pair = (axis,), [bodies.element_type(step.result.dtype)] * 2
            regions.append(scalar_region(b, pair, lambda *xs: bodies.emit(b, combine, xs), "scf.yield"))
        case Concatenate(axis):
            detail = (axis,)
        case TopK(largest, is_unsigned):
            detail = (largest, is_unsigned)
        case Gather(numbers) | Scatter(numbers) | Reshape(numbers):
            detail = numbers
    return array_op(step.op.name, operands, target, list(map(int, detail)), hints, *regions)


def _generic(
    nest: IndexNest, kind: Kind, inputs: Sequence[Value], target: Value, hints: Mapping[str, Attribute]
) -> Value:
    b, combiner = target.b, nest.combiner
    identity = None if combiner is None or is_sum(combiner) else bodies.emit(b, combiner.identity, ())
    if identity is not None and kind.encoding is None:
        region = scalar_region(b, [identity.type] * 2, lambda value, _: value, "linalg.yield")
        (target,) = b.results(b.op("linalg.fill", (identity, target), (target.type,), segments(1, 1), [region]))
    maps = [
        AffineMap(
            len(nest.loops), 0, tuple(AffineExpr.constant(0) if x is None else AffineExpr.dimension(x) for x in own)
        )
        for own in (*nest.subscripts, nest.result)
    ]

    def body(*arguments: Value) -> Value:
        term = bodies.emit(b, nest.body, arguments)
        return term if combiner is None else _combine(combiner, arguments[-1], term, identity)

    return generic((*inputs, target), maps, body, hints)


def _combine(combiner: Combiner, previous: Value, term: Value, identity: Value | None) -> Value:
    b = term.b
    if identity is None:
        return bodies.emit(b, combiner.body, (previous, term))
    region = semiring_region(b, [term.type] * 2, lambda *pair: bodies.emit(b, combiner.body, pair))
    marks = {IN_ORDER: b.unit} if combiner.is_ordered else {}
    return b.results(b.op("sparse_tensor.reduce", (previous, term, identity), (term.type,), {}, [region], marks))[0]
