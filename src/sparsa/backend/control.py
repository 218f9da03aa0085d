"""Lowers structured control flow, calls and assertions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.ir import Block, Operation

from sparsa.backend.llvm_types import parts_of
from sparsa.backend.polling import RARELY, Polling, poll, polling_of
from sparsa.backend.stack_guards import may_outgrow_worker
from sparsa.backend.writer import MOST_RETURNED_PARTS, RESULTS, FunctionWriter, StackGuard, Typed, flat_parts, lowers
from sparsa.ir.attributes import located, text_of


class Phis:
    """Phis at the start of the current block, whose incoming values become known one by one."""

    def __init__(self, w: FunctionWriter, types: Sequence[str]) -> None:
        self.w = w
        self.names = [w.fresh() for _ in types]
        self._lines = range(len(w.lines), len(w.lines) + len(types))
        self._separator = ""
        w.lines += [f"  {name} = phi {type}" for name, type in zip(self.names, types)]

    def add(self, label: str, values: Sequence[str]) -> Phis:
        for line, value in zip(self._lines, values, strict=True):
            self.w.lines[line] += f"{self._separator} [{value}, %{label}]"
        self._separator = ","
        return self


@dataclass
class CountedLoop:
    """A loop being written. Its body sets `carried` to the next iteration's values; afterwards it holds the results."""

    index: str
    carried: list[str]


def _values(typed: Sequence[Typed]) -> list[str]:
    return [value for _, value in typed]


@contextmanager
def counted_loop(
    w: FunctionWriter, type: str, start: str, end: str, step: str, initial: Sequence[Typed]
) -> Iterator[CountedLoop]:
    """Writes a loop from `start` up to `end` that carries the `initial` values and never polls."""
    before, body, after = w.label, w.fresh("for"), w.fresh("endfor")
    carried_types = [part for part, _ in initial]
    w.do(f"br i1 {w.emit(f'icmp slt {type} {start}, {end}')}, label %{body}, label %{after}")
    w.start(body)
    phis = Phis(w, [type, *carried_types]).add(before, [start, *_values(initial)])
    loop = CountedLoop(phis.names[0], phis.names[1:])
    yield loop
    following = w.emit(f"add nsw {type} {loop.index}, {step}")
    w.do(f"br i1 {w.emit(f'icmp slt {type} {following}, {end}')}, label %{body}, label %{after}")
    last = w.label
    phis.add(last, [following, *loop.carried])
    w.start(after)
    loop.carried = Phis(w, carried_types).add(before, _values(initial)).add(last, loop.carried).names


@contextmanager
def _loop_in_strips(
    w: FunctionWriter, type: str, start: str, end: str, step: str, initial: Sequence[Typed]
) -> Iterator[CountedLoop]:
    """As `counted_loop`, with a poll between strips. A loop of one strip pays for two comparisons."""
    before, strip, body, pause, again, after = w.label, *map(w.fresh, ("strip", "for", "endstrip", "again", "endfor"))
    part_types = [type, *(part for part, _ in initial)]
    w.do(f"br i1 {w.emit(f'icmp slt {type} {start}, {end}')}, label %{strip}, label %{after}")
    w.start(strip)
    strips = Phis(w, part_types).add(before, [start, *_values(initial)])
    length = w.emit(f"mul {type} {step}, {w.module.target.tuning.steps_between_polls}")
    reach = w.emit(f"add {type} {strips.names[0]}, {length}")
    limit = w.intrinsic("smin", type, reach, end)
    w.do(f"br label %{body}")
    w.start(body)
    phis = Phis(w, part_types).add(strip, strips.names)
    loop = CountedLoop(phis.names[0], phis.names[1:])
    yield loop
    following = w.emit(f"add nsw {type} {loop.index}, {step}")
    w.do(f"br i1 {w.emit(f'icmp slt {type} {following}, {limit}')}, label %{body}, label %{pause}")
    phis.add(w.label, [following, *loop.carried])
    w.start(pause)
    w.do(f"br i1 {w.emit(f'icmp slt {type} {following}, {end}')}, label %{again}, label %{after}, {RARELY}")
    w.start(again)
    poll(w)
    strips.add(w.label, [following, *loop.carried])
    w.do(f"br label %{strip}")
    w.start(after)
    loop.carried = Phis(w, part_types[1:]).add(before, _values(initial)).add(pause, loop.carried).names


@lowers("scf.for")
def _for(w: FunctionWriter, op: Operation) -> list[str]:
    block, bounds, initial = op.regions[0].block, [w.one(x) for x in op.operands[:3]], w.typed(op.operands[3:])

    def iterate(index: str, carried: Sequence[str]) -> list[str]:
        w.bind(block.args, [index, *carried])
        return _values(w.typed(w.write_body(block).operands))

    is_static = "sparsa.unroll" in op.attributes and all(bound.isdigit() for bound in bounds)
    if is_static and len(indices := range(*map(int, bounds))) <= w.module.target.tuning.most_steps_unrolled:
        carried = _values(initial)
        for index in indices:
            carried = iterate(str(index), carried)
        return carried
    polling, (type,) = polling_of(op), parts_of(block.args[0].type)
    in_strips = polling is Polling.EACH_STRIP and type == "i64"
    with (_loop_in_strips if in_strips else counted_loop)(w, type, bounds[0], bounds[1], bounds[2], initial) as loop:
        loop.carried = iterate(loop.index, loop.carried)
        if polling is not Polling.NEVER and not in_strips:
            poll(w)
    return loop.carried


@lowers("scf.while")
def _while(w: FunctionWriter, op: Operation) -> list[str]:
    test, body = (region.block for region in op.regions)
    initial, before = w.typed(op.operands), w.label
    header, proceed, after = w.fresh("while"), w.fresh("do"), w.fresh("endwhile")
    w.do(f"br label %{header}")
    w.start(header)
    phis = Phis(w, [type for type, _ in initial]).add(before, _values(initial))
    w.bind(test.args, phis.names)
    condition, *forwarded = _values(w.typed(w.write_body(test).operands))
    w.do(f"br i1 {condition}, label %{proceed}, label %{after}")
    w.start(proceed)
    w.bind(body.args, forwarded)
    following = _values(w.typed(w.write_body(body).operands))
    if polling_of(op) is not Polling.NEVER:
        poll(w)
    phis.add(w.label, following)
    w.do(f"br label %{header}")
    w.start(after)
    return forwarded


@lowers("scf.if")
def _if(w: FunctionWriter, op: Operation) -> list[str]:
    labels, after = (w.fresh("then"), w.fresh("else")), w.fresh("endif")
    weights = ', !prof !{!"branch_weights", i32 1, i32 100}' if "sparsa.rare" in op.attributes else ""
    w.do(f"br i1 {w.one(op.operands[0])}, label %{labels[0]}, label %{labels[1]}{weights}")
    arms = []
    for label, region in zip(labels, op.regions):
        w.start(label)
        yielded = _values(w.typed(w.write_body(region.block).operands)) if region.blocks else []
        arms.append((w.label, yielded))
        w.do(f"br label %{after}")
    w.start(after)
    return Phis(w, flat_parts(op.result_types)).add(*arms[0]).add(*arms[1]).names


@lowers("scf.parallel")
def _parallel(w: FunctionWriter, op: Operation) -> None:
    """Outlines the body of a loop from 0 in steps of 1, and gives the pool one task an iteration."""
    block, task, name = op.regions[0].block, FunctionWriter(w.module, w), w.fresh("@task.")
    task.prologue.append("  %env = inttoptr i64 %captures to ptr")
    task.bind(block.args, ["%task"])
    task.write_body(block)
    task.do("ret void")
    task.define(name, "void", [("i64", "%context"), ("i64", "%captures"), ("i64", "%task")])
    w.callees.add(name)
    if may_outgrow_worker(task, name):
        body, name = name, w.fresh("@task.")
        w.module.stack_guards.append(StackGuard(name, body, "internal"))
    layout = "{" + ", ".join(type for type, _ in task.captures) + "}"
    environment = w.stack_slot(layout)
    for number, (type, value) in enumerate(task.captures):
        slot = w.emit(f"getelementptr {layout}, ptr {environment}, i32 0, i32 {number}")
        w.do(f"store {type} {value}, ptr {slot}, align 1")
    arguments = [*(w.emit(f"ptrtoint ptr {pointer} to i64") for pointer in (name, environment)), w.one(op.operands[1])]
    w.call_with_context("sparsa.core.parallel", [], [("i64", argument) for argument in arguments])


def write_blocks(w: FunctionWriter, blocks: Sequence[Block]) -> None:
    """Writes a function's body, in which each block comes after those that dominate it."""
    labels = {block: w.fresh("block") for block in blocks[1:]}
    phis: dict[Block, Phis] = {}
    edges: list[tuple[Block, str, list[str]]] = []
    seen: set[Block] = set()
    function = blocks[0].parent_op()
    is_recursive = function is not None and "sparsa.recursive" in function.attributes
    for block in blocks:
        seen.add(block)
        if block in labels:
            w.start(labels[block])
            phis[block] = Phis(w, flat_parts(block.arg_types))
            w.bind(block.args, phis[block].names)
        end = w.write_body(block)
        # Without a loop, control comes round again by a branch back or by recursion.
        if is_recursive or not seen.isdisjoint(end.successors):
            poll(w)
        targets = ", ".join(f"label %{labels[successor]}" for successor in end.successors)
        if end.name == "cf.br":
            edges.append((end.successors[0], w.label, _values(w.typed(end.operands))))
            w.do(f"br {targets}")
        elif end.name == "cf.cond_br":
            assert len(end.operands) == 1, "storage lowering gives each edge with operands a block of its own"
            w.do(f"br i1 {w.one(end.operands[0])}, {targets}")
        else:
            w.write(end)
    for target, label, values in edges:
        phis[target].add(label, values)


@lowers("func.return")
def _return(w: FunctionWriter, op: Operation) -> None:
    results = w.typed(op.operands)
    if len(results) > MOST_RETURNED_PARTS:
        w.store_all(RESULTS, results)
        results = []
    w.do("ret " + " ".join(w.pack(results)))


@lowers("cf.assert")
def _assert(w: FunctionWriter, op: Operation) -> None:
    error = text_of(op, "sparsa.error") or "ExecutionError"
    w.leave_unless(w.one(op.operands[0]), f"{error}:{located(op, text_of(op, 'msg'))}")
