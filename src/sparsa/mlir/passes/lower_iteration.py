"""Rewrites `iterate`, `coiterate` and `foreach` as loops over a tensor's positions and coordinates.

An iterator becomes the range of positions that share its coordinate. Until its users are rewritten too, an
`unrealized_conversion_cast` stands for it.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from sparsa.compiler.passes.rewriting import assign, inline, remove_dead, rewrite, values_of
from sparsa.emit.iterate.cursor import Cursor, Span, root
from sparsa.emit.iterate.merging import Merge
from sparsa.emit.iterate.walking import each_entry, walk
from sparsa.emit.storage import Storage
from sparsa.ir import types
from sparsa.ir.attributes import error_at, integer_of, integers_of, operand_groups, producer
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.mlir.passes.tensor_buffers import has_plain_buffers, view_of

_CAST = "builtin.unrealized_conversion_cast"
_SPACE = "sparse_tensor.extract_iteration_space"


class _IterationSpace(NamedTuple):
    storage: Storage
    levels: range
    parent: Span


def lower_iteration(module: ModuleOp) -> None:
    """Rewrites `iterate`, `coiterate` and `extract_value`, which leaves no iteration space or iterator."""
    rules = {
        "sparse_tensor.iterate": _iterate,
        "sparse_tensor.coiterate": _coiterate,
        "sparse_tensor.extract_value": _value,
    }
    rewrite(module, rules)
    remove_dead(module, _CAST, _SPACE)


def lower_foreach(module: ModuleOp) -> None:
    """Rewrites `foreach`. One over a slice, a batch or a constant stays, for the lowering of storage."""
    rewrite(module, {"sparse_tensor.foreach": _foreach})


def _span_of(b: Builder, iterator: SSAValue, user: Operation) -> Span:
    cast = producer(iterator, _CAST)
    if cast is None:
        raise error_at(user, "an iterator must come straight from an enclosing iterate or coiterate")
    return Value(b, cast.operands[0]), Value(b, cast.operands[1])


def _space(b: Builder, space: SSAValue, user: Operation) -> _IterationSpace:
    source = producer(space, _SPACE)
    if source is None or not has_plain_buffers(source.operands[0].type):
        raise error_at(user, "an iteration space must come straight from a tensor that is no slice or batch")
    parent = _span_of(b, source.operands[1], source) if source.operands[1:] else root(b)
    levels = range(integer_of(source, "loLvl"), integer_of(source, "hiLvl"))
    return _IterationSpace(view_of(Value(b, source.operands[0])), levels, parent)


def _used(op: Operation, coordinates: Sequence[Value]) -> list[Value]:
    return [x for number, x in enumerate(coordinates) if integer_of(op, "crdUsedLvls") >> number & 1]


def _iterate(b: Builder, op: Operation) -> Sequence[Value]:
    block, carried = op.regions[0].block, [b.variable(x) for x in values_of(b, op.operands[1:])]
    with walk(*_space(b, op.operands[0], op)) as (coordinates, span):
        iterator = b.value(_CAST, span, block.args[-1].type)
        assign(carried, inline(b, block, [*(x.get() for x in carried), *_used(op, coordinates), iterator]))
    return [x.get() for x in carried]


def _coiterate(b: Builder, op: Operation) -> Sequence[Value]:
    groups = operand_groups(op)
    spaces = [_space(b, x, op) for x in groups["iterSpaces"]]
    carried = [b.variable(x) for x in values_of(b, groups["initArgs"])]
    cases = sorted(zip(integers_of(op, "cases"), op.regions), key=lambda x: -x[0].bit_count())
    with ExitStack() as loops:
        coordinates, spans = [], [space.parent for space in spaces]
        for levels in zip(*(space.levels for space in spaces)):
            cursors = [
                Cursor.under(space.storage, level, span, may_be_empty=bool(coordinates))
                for space, level, span in zip(spaces, levels, spans)
            ]
            coordinate, spans = loops.enter_context(Merge(cursors).union())
            coordinates.append(coordinate)
        is_open = b.flag(True)
        for case, region in cases:
            present = [span for number, span in enumerate(spans) if case >> number & 1]
            applies = reduce(Value.__and__, (first < end for first, end in present), is_open)
            with b.when(applies):
                names = region.block.args[-len(present) :]
                iterators = [b.value(_CAST, span, name.type) for span, name in zip(present, names)]
                arguments = [*(x.get() for x in carried), *_used(op, coordinates), *iterators]
                assign(carried, inline(b, region.block, arguments))
            is_open &= ~applies
    return [x.get() for x in carried]


def _value(b: Builder, op: Operation) -> Sequence[Value]:
    values = b.value("sparse_tensor.values", values_of(b, op.operands[:1]), types.memref(op.results[0].type))
    return [values[_span_of(b, op.operands[1], op)[0]]]


def _foreach(b: Builder, op: Operation) -> Sequence[Value] | None:
    tensor = op.operands[0]
    if not has_plain_buffers(tensor.type) or producer(tensor, "arith.constant") or "order" in op.properties:
        return None
    storage, carried = view_of(Value(b, tensor)), [b.variable(x) for x in values_of(b, op.operands[1:])]
    with each_entry(storage) as entry:
        assign(carried, inline(b, op.regions[0].block, [*entry.dims, entry.value, *(x.get() for x in carried)]))
    return [x.get() for x in carried]
