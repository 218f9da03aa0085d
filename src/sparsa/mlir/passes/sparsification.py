"""Emits the loops of each sparse kernel while its operands are still tensors.

The planner and the loop nest are those of the whole pipeline. Only the sinks differ: a sparse result is written with
`tensor.insert`, or with `expand` and `compress` around a scattered innermost loop, and finished with `load`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from sparsa.backend.target import Target
from sparsa.compiler.passes.normalize_kernels import normalize_kernels
from sparsa.compiler.passes.rewriting import building_before, copy_ops, remove_dead, rewrite
from sparsa.compiler.passes.stage_conversions import replace_input
from sparsa.configuration import Options
from sparsa.emit.checks import check_sizes
from sparsa.emit.emit import emit_kernel
from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.scope import Scope
from sparsa.formats.encoding import coordinate_list, plain
from sparsa.formats.levels.dense import Dense
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.control_flow import Variable
from sparsa.ir.generic import allocated_like, converted, empty, sizes_of
from sparsa.ir.types import I1, INDEX
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Kernel, is_empty, kernel_of
from sparsa.kernel.plan import Method, Output, Plan
from sparsa.kernel.scalar_ops import addition_of
from sparsa.kernel.space import Space
from sparsa.mlir.passes.generalize import generalize
from sparsa.mlir.passes.restart_reductions import restart_reductions
from sparsa.mlir.passes.split_results import split_results
from sparsa.mlir.passes.stored_zeros import spell_out_zeros
from sparsa.mlir.passes.tensor_buffers import buffer_of, flat_view, has_plain_buffers, view_of
from sparsa.planner.lookups import choose_lookups
from sparsa.planner.order import OrderPlanner
from sparsa.planner.output import OutputPlanner
from sparsa.planner.planner import choose_plan, choose_staging


def sparsify(module: ModuleOp, options: Options, target: Target) -> None:
    """Turns sparse kernels into loops. As in MLIR, those are scalar and serial unless an option says otherwise.

    A kernel stays as it is, for the lowering of storage, if its result has a batch level or cannot be put in order.
    """
    wants_vectors = options.vectorization_strategy not in (None, "none") or options.enable_vla_vectorization
    options = replace(
        options,
        parallelization_strategy=options.parallelization_strategy or "none",
        vl=options.vl if options.vl is not None or wants_vectors else 0,
    )
    restart_reductions(module)
    generalize(module, keeps_fills=True, only=_is_sparse_kernel)
    split_results(module)
    spell_out_zeros(module)
    normalize_kernels(module)
    rewrite(module, {"linalg.generic": lambda b, op: _sparsified(b, op, options, target)})
    remove_dead(module)


def _is_sparse_kernel(op: Operation) -> bool:
    return any(map(types.encoding_of, op.operand_types))


@dataclass(frozen=True)
class _Around:
    """The function around a kernel, whose values stay as they are."""

    b: Builder

    def scalar(self, value: SSAValue) -> Value:
        return Value(self.b, value)

    def replay(self, op: Operation, inner: Mapping[SSAValue, Value]) -> Sequence[Value]:
        mapping = {old: new.ssa for old, new in inner.items()}
        copy_ops(self.b, [op], mapping)
        return [Value(self.b, mapping[result]) for result in op.results]


def _sparsified(b: Builder, op: Operation, options: Options, target: Target) -> Sequence[Value] | None:
    if len(op.results) != 1 or not _is_sparse_kernel(op) or not has_plain_buffers(op.results[0].type):
        return None
    encoding, output = types.encoding_of(op.results[0].type), op.regions[0].block.args[-1]
    if encoding is not None and encoding.is_dense and output.uses and not is_empty(op.operands[-1]):
        return None  # Insertions would start from zeros.
    kernel = _with_suitable_inputs(op, options, target)
    if types.encoding_of(op.results[0].type) is None:
        return [_dense_result(b, choose_plan(kernel, options, target))]
    plan = (
        _inserting_plan(kernel, options, target)
        or _listing_plan(kernel, options, target)
        or _inserting_plan(kernel, options, target, follows_result=True)
    )
    return None if plan is None else [converted(_sparse_result(b, plan), kernel.output.encoding)]


def _with_suitable_inputs(op: Operation, options: Options, target: Target) -> Kernel:
    """Converts the inputs that no loop order suits, and slices and batches."""
    for number, operand in enumerate(op.operands):
        if (encoding := types.encoding_of(operand.type)) and not has_plain_buffers(operand.type):
            kinds = [Dense() if level.type.splits_buffers else level.type for level in encoding.levels]
            with building_before(op) as b:
                op.operands[number] = converted(Value(b, operand), replace(encoding.with_types(kinds), slices=())).ssa
    may_convert = True
    while (staging := choose_staging(kernel := kernel_of(op), options, may_convert, target.tuning)).inputs:
        may_convert &= not staging.fixes_order
        for number, encoding in staging.inputs.items():
            with building_before(op) as b:
                copy = converted(Value(b, kernel.inputs[number].tensor), encoding)
            replace_input(op, kernel, number, copy)
    return kernel


def _dense_result(b: Builder, plan: Plan) -> Value:
    kernel = plan.space.kernel
    initial = Value(b, kernel.output.tensor)
    sizes, inputs = sizes_of(initial), [view_of(Value(b, access.tensor)) for access in kernel.inputs]
    is_read = kernel.body.previous is not None
    buffer = buffer_of(allocated_like(initial, copies=is_read), is_read_only=False)
    if not is_read:
        b.fill(buffer, 0)
    emit_kernel(b, plan, inputs, sizes, flat_view(buffer, sizes), _Around(b))
    return b.value("bufferization.to_tensor", [buffer], initial.type, {"restrict": b.unit, "writable": b.unit})


def _planners(kernel: Kernel, options: Options, target: Target) -> tuple[OutputPlanner, OrderPlanner]:
    outputs = OutputPlanner(Space(kernel), options, target.tuning)
    outputs.pattern = None  # A tensor cannot be made from another's index buffers here.
    outputs.cuts_blocks = False  # Nor can `tensor.insert` take a row of blocks.
    return outputs, OrderPlanner(outputs.space, outputs, may_convert=False)


def _inserting_plan(kernel: Kernel, options: Options, target: Target, follows_result: bool = False) -> Plan | None:
    """A plan whose entries arrive in order but for the last level. Any loop order is legal, if not fast."""
    outputs, orders = _planners(kernel, options, target)
    space, order, last = outputs.space, orders.choose(), len(outputs.levels) - 1
    if follows_result:
        order = tuple(dict.fromkeys([*(x for level in outputs.levels for x in space.spelling(level) or ()), *order]))
    output, depths = outputs.choose(order)[0], outputs.ordered_depths(outputs.levels, order)
    if len(depths) > last + 1 and output.is_once:
        output = Output(Method.APPEND, output.cell_depth, True)
    elif len(depths) > last and not space.unordered_loops:
        output = Output(Method.EXPAND, output.cell_depth, False, last, depths[last])
    else:
        return None
    return Plan(space, order, output, target.tuning, searched=choose_lookups(orders, order)[0])


def _listing_plan(kernel: Kernel, options: Options, target: Target) -> Plan | None:
    """A plan that lists the entries in any order. Converting that list adds up those with equal coordinates."""
    result, combiner = kernel.output, kernel.body.combiner
    is_sum = combiner is not None and combiner.identity is None and combiner.merge == addition_of(result.element)
    if kernel.reductions and not is_sum:
        return None
    listed = plain(coordinate_list(len(result.shape)), result.encoding.dim_order).unsorted()
    outputs, orders = _planners(replace(kernel, output=replace(result, encoding=listed)), options, target)
    order = orders.choose()
    output = Output(Method.APPEND, outputs.choose(order)[0].cell_depth, True)
    return Plan(outputs.space, order, output, target.tuning, searched=choose_lookups(orders, order)[0])


def _sparse_result(b: Builder, plan: Plan) -> Value:
    kernel = plan.space.kernel
    sizes, inputs = sizes_of(Value(b, kernel.output.tensor)), [view_of(Value(b, x.tensor)) for x in kernel.inputs]
    nest = Nest(b, plan, inputs, sizes, _Around(b))
    check_sizes(nest)
    type = types.tensor(kernel.output.element, kernel.output.shape, nest.encoding)
    tensor = b.variable(empty(b, type, sizes.__getitem__))
    nest.run(_Insert(nest, tensor, nest.evaluator.fresh()))
    return b.value("sparse_tensor.load", [tensor.get()], tensor.type, {"hasInserts": b.unit})


@dataclass(frozen=True)
class _Insert(Sink):
    nest: Nest
    tensor: Variable
    fresh: Value

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        b, output, tensor = self.nest.b, self.nest.plan.output, self.tensor
        if output.method is not Method.EXPAND or depth != output.ordered_depth:
            yield self
            return
        listed = [*map(types.memref, (self.fresh.type, I1, INDEX)), INDEX]
        values, filled, added, start = b.results(b.op("sparse_tensor.expand", [tensor.get()], listed))
        count = b.variable(start)
        yield _IntoExpansion(self.nest, values, filled, added, count, self.fresh)
        operands = [values, filled, added, count.get(), tensor.get(), *self.nest.coordinates(scope, slice(-1))]
        tensor.set(b.value("sparse_tensor.compress", operands, tensor.type))

    def update(self, scope: Scope, compute: Compute) -> None:
        b, (value, present) = self.nest.b, compute(self.fresh)
        with b.when(present):
            indices = self.nest.encoding.dim_coordinates(self.nest.coordinates(scope))
            self.tensor.set(b.value("tensor.insert", [value, self.tensor.get(), *indices], self.tensor.type))


@dataclass(frozen=True)
class _IntoExpansion(Sink):
    nest: Nest
    values: Value
    filled: Value
    added: Value
    count: Variable
    fresh: Value

    def update(self, scope: Scope, compute: Compute) -> None:
        b, (index,) = self.nest.b, self.nest.coordinates(scope, slice(-1, None))
        was_filled = self.filled[index]
        value, present = compute(b.select(was_filled, self.values[index], self.fresh))
        with b.when(present):
            with b.when(~was_filled):
                self.filled[index], self.added[self.count.get()] = True, index
                self.count.add(1)
            self.values[index] = value
