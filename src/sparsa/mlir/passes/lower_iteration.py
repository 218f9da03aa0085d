"""Rewrites `iterate`, `coiterate` and `foreach` as loops over a tensor's positions and coordinates.

An iterator becomes the range of positions that share its coordinate. Until its users are rewritten too, an
`unrealized_conversion_cast` stands for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from sparsa.compiler.passes.rewriting import assign, inline, is_dead, producer, rewrite, values_of
from sparsa.emit.storage import Storage
from sparsa.errors import CompileError
from sparsa.ir import types
from sparsa.ir.attributes import integer_of, integers_of, located, operand_groups
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.mlir.passes.tensor_views import has_plain_buffers, view_of

_CAST = "builtin.unrealized_conversion_cast"
_SPACE = "sparse_tensor.extract_iteration_space"
_PAST_ALL = (1 << 63) - 1

Run = tuple[Value, Value]


class _Space(NamedTuple):
    storage: Storage
    levels: range
    parent: Run


def lower_iteration(module: ModuleOp) -> None:
    """Leaves no iteration space or iterator."""
    rules = {
        "sparse_tensor.iterate": _iterate,
        "sparse_tensor.coiterate": _coiterate,
        "sparse_tensor.extract_value": _value,
    }
    rewrite(module, rules)
    for op in list(module.walk(reverse=True)):
        if op.name in (_CAST, _SPACE) and is_dead(op):
            Rewriter.erase_op(op)


def lower_foreach(module: ModuleOp) -> None:
    """A `foreach` over a slice, a batch or a constant stays, for the lowering of storage."""
    rewrite(module, {"sparse_tensor.foreach": _foreach})


def _run_of(b: Builder, iterator: SSAValue, user: Operation) -> Run:
    cast = producer(iterator, _CAST)
    if cast is None:
        raise CompileError(located(user, "an iterator must come straight from an enclosing iterate or coiterate"))
    return Value(b, cast.operands[0]), Value(b, cast.operands[1])


def _space(b: Builder, space: SSAValue, user: Operation) -> _Space:
    source = producer(space, _SPACE)
    if source is None or not has_plain_buffers(source.operands[0].type):
        raise CompileError(
            located(user, "an iteration space must come straight from a tensor that is no slice or batch")
        )
    parent = _run_of(b, source.operands[1], source) if source.operands[1:] else (b.constant(0), b.constant(1))
    return _Space(
        view_of(Value(b, source.operands[0])), range(integer_of(source, "loLvl"), integer_of(source, "hiLvl")), parent
    )


def _entry(storage: Storage, level: int, segment: Run, position: Value, joins_runs: bool) -> tuple[Value, Run]:
    """The coordinate at a position, and the positions that share it."""
    if storage.encoding.levels[level].type.full:
        return position - segment[0], (position, position + 1)
    coordinate = storage.coordinate(level, position)
    return coordinate, (
        position,
        storage.run_end(level, position, segment[1], coordinate) if joins_runs else position + 1,
    )


@contextmanager
def _each(storage: Storage, level: int, parent: Run, joins_runs: bool) -> Iterator[tuple[Value, Run]]:
    b, segment = storage.b, storage.segment(level, *parent)
    if not joins_runs:
        with b.for_(*segment) as index:
            yield _entry(storage, level, segment, index, False)
        return
    position = b.variable(segment[0])
    with b.while_(lambda: position.get() < segment[1]):
        coordinate, run = _entry(storage, level, segment, position.get(), True)
        yield coordinate, run
        position.set(run[1])


@contextmanager
def _walk(space: _Space) -> Iterator[tuple[list[Value], Run]]:
    coordinates, run = [], space.parent
    with ExitStack() as loops:
        for level in space.levels:
            joins_runs = level == space.levels[-1] and space.storage.encoding.has_runs(level)
            coordinate, run = loops.enter_context(_each(space.storage, level, run, joins_runs))
            coordinates.append(coordinate)
        yield coordinates, run


def _used(op: Operation, coordinates: Sequence[Value]) -> list[Value]:
    return [x for number, x in enumerate(coordinates) if integer_of(op, "crdUsedLvls") >> number & 1]


def _iterate(b: Builder, op: Operation) -> Sequence[Value]:
    block, carried = op.regions[0].block, [b.variable(x) for x in values_of(b, op.operands[1:])]
    with _walk(_space(b, op.operands[0], op)) as (coordinates, run):
        iterator = b.value(_CAST, run, block.args[-1].type)
        assign(carried, inline(b, block, [*(x.get() for x in carried), *_used(op, coordinates), iterator]))
    return [x.get() for x in carried]


class _Cursor(NamedTuple):
    """`entry` gives the coordinates and the run at a step from `start` up to `end`, and the next step."""

    start: Value
    end: Value
    entry: Callable[[Value], tuple[list[Value], Run, Value]]


@contextmanager
def _cursor(space: _Space) -> Iterator[_Cursor]:
    """One level is stepped through where it lies. The entries of several are listed first."""
    storage, level, b = space.storage, space.levels[0], space.storage.b
    if len(space.levels) == 1:
        segment = storage.segment(level, *space.parent)

        def entry(position: Value) -> tuple[list[Value], Run, Value]:
            coordinate, run = _entry(storage, level, segment, position, storage.encoding.has_runs(level))
            return [coordinate], run, run[1]

        yield _Cursor(*segment, entry)
        return
    width, count, end = len(space.levels) + 2, b.variable(0), b.variable(0)
    with _walk(space):
        count.add(width)
    rows = b.alloc(types.INDEX, count.get())
    with _walk(space) as (coordinates, run):
        for word in (*coordinates, *run):
            rows[end.get()] = word
            end.add(1)

    def listed(start: Value) -> tuple[list[Value], Run, Value]:
        *coordinates, first, last = (rows[start + column] for column in range(width))
        return coordinates, (first, last), start + width

    yield _Cursor(b.constant(0), end.get(), listed)
    b.dealloc(rows)


def _coiterate(b: Builder, op: Operation) -> Sequence[Value]:
    groups = operand_groups(op)
    spaces = [_space(b, x, op) for x in groups["iterSpaces"]]
    carried = [b.variable(x) for x in values_of(b, groups["initArgs"])]
    cases = sorted(zip(integers_of(op, "cases"), op.regions), key=lambda x: -x[0].bit_count())
    with ExitStack() as stack:
        cursors = [stack.enter_context(_cursor(space)) for space in spaces]
        steps = [b.variable(cursor.start) for cursor in cursors]
        stack.enter_context(b.while_(lambda: reduce(Value.__or__, (x.get() < y.end for x, y in zip(steps, cursors)))))
        heads = [_head(cursor, step.get(), len(spaces[0].levels)) for cursor, step in zip(cursors, steps)]
        (least, flags), is_open = _least([coordinates for coordinates, *_ in heads]), b.flag(True)
        for case, region in cases:
            present = [number for number in range(len(spaces)) if case >> number & 1]
            applies = reduce(Value.__and__, (flags[x] for x in present), is_open)
            with b.when(applies):
                names = region.block.args[-len(present) :]
                iterators = [b.value(_CAST, heads[x][1], name.type) for x, name in zip(present, names)]
                assign(carried, inline(b, region.block, [*(x.get() for x in carried), *_used(op, least), *iterators]))
            is_open &= ~applies
        assign(steps, [b.select(flag, head[2], step.get()) for flag, head, step in zip(flags, heads, steps)])
    return [x.get() for x in carried]


def _head(cursor: _Cursor, step: Value, levels: int) -> tuple[list[Value], Run, Value]:
    """As `cursor.entry`; an exhausted space has coordinates past all others."""
    b = step.b
    words = [b.variable(x) for x in (*[_PAST_ALL] * levels, step, step, step)]
    with b.when(step < cursor.end):
        coordinates, run, following = cursor.entry(step)
        assign(words, [*coordinates, *run, following])
    *coordinates, first, last, following = (word.get() for word in words)
    return coordinates, (first, last), following


def _least(candidates: Sequence[Sequence[Value]]) -> tuple[list[Value], list[Value]]:
    """The lexicographically least of these lists of coordinates, and which of them equal it."""
    b = candidates[0][0].b
    least, flags = [], [b.flag(True)] * len(candidates)
    for column in zip(*candidates):
        least.append(reduce(Value.min, (b.select(flag, x, _PAST_ALL) for flag, x in zip(flags, column))))
        flags = [flag & x.eq(least[-1]) for flag, x in zip(flags, column)]
    return least, flags


def _value(b: Builder, op: Operation) -> Sequence[Value]:
    values = b.value("sparse_tensor.values", values_of(b, op.operands[:1]), types.memref(op.results[0].type))
    return [values[_run_of(b, op.operands[1], op)[0]]]


def _foreach(b: Builder, op: Operation) -> Sequence[Value] | None:
    tensor: Any = op.operands[0]
    if not has_plain_buffers(tensor.type) or producer(tensor, "arith.constant") or "order" in op.properties:
        return None
    storage, carried = view_of(Value(b, tensor)), [b.variable(x) for x in values_of(b, op.operands[1:])]
    encoding, root = storage.encoding, (b.constant(0), b.constant(1))
    with _walk(_Space(storage, range(len(encoding.levels)), root)) as (coordinates, run):
        indices = [b.operand(x) for x in encoding.dim_coordinates(coordinates)]
        inside = [indices[x.dim] < storage.sizes[x.dim] for x in encoding.levels if x.modulus]
        with b.when(reduce(Value.__and__, inside, b.flag(True))):
            assign(
                carried, inline(b, op.regions[0].block, [*indices, storage.values[run[0]], *(x.get() for x in carried)])
            )
    return [x.get() for x in carried]
