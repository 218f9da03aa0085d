"""Splits a sum of products over three or more tensors into the steps that the optimizer finds cheapest.

y(i) += A(i,j) * B(j,k) * x(k)    =>    t(j) = B(j,k) * x(k);  y(i) += A(i,j) * t(j)

A program is compiled before its tensors are known, so their entries are guessed. Temporaries are sparse wherever an
operand is, so an absent zero annihilates as it does in the one kernel.
"""

import operator
from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from sparsa.backend.target import host
from sparsa.backend.tuning import Tuning
from sparsa.compiler.passes.rewriting import building_at, replace, values_of
from sparsa.configuration import Options
from sparsa.formats.encoding import plain
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.graph.optimizer.costs import CostModel
from sparsa.graph.optimizer.estimates import Statistics, size_of
from sparsa.graph.optimizer.ordering import Tree, best_order, loses_pattern, steps_in
from sparsa.ir import generic, types
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Kernel, kernel_of

type _Subscripted = tuple[Value, Sequence[int]]
"""A tensor, and the loop of each of its dimensions."""


def order_contractions(module: ModuleOp, options: Options) -> None:
    """Only kernels with a dense result are split, since MLIR shows which zeros a sparse one stores."""
    for op in [op for op in module.walk() if op.name == "linalg.generic" and len(op.operands) > 2 and op.results]:
        if _is_sum_of_products(op, options) and (order := _better_order(kernel_of(op), host().tuning)) is not None:
            _split(op, kernel_of(op), order)


def _scales(op: Operation) -> list[SSAValue]:
    """The scalars that the body takes from outside, such as the value of an operand that was a splat."""
    return [x for inner in op.regions[0].block.ops for x in inner.operands if not op.is_ancestor(x.owner)]


def _is_sum_of_products(op: Operation, options: Options) -> bool:
    """Whether the body adds the product of all inputs and scales to a dense result, under distinct loops."""
    bodies = [("arith.muli", "arith.addi"), *[("arith.mulf", "arith.addf")] * options.reassociate_fp_reductions]
    names, inputs = [inner.name for inner in op.regions[0].block.ops], len(op.operands) - 1
    factors = inputs + len(_scales(op))
    if factors < 3 or not any(names == [*[multiply] * (factors - 1), add, "linalg.yield"] for multiply, add in bodies):
        return False
    if any(operand.type.name != "tensor" for operand in op.operands):
        return False
    kernel, (*products, _, _) = kernel_of(op), op.regions[0].block.ops
    loops = [[subscript.bare for subscript in access.subscripts] for access in kernel.accesses]
    are_plain = not kernel.quotients and all(None not in own and len(set(own)) == len(own) for own in loops)
    are_read = {loop for own in loops[:-1] for loop in own} == set(range(kernel.rank))
    is_product = sorted(kernel.factors) == list(range(inputs)) and all(x.results[0].uses for x in products)
    return are_plain and are_read and is_product and bool(kernel.sparse_inputs) and not kernel.output.is_sparse


def _loops(kernel: Kernel) -> list[list[int]]:
    return [[subscript.variables[0] for subscript in access.subscripts] for access in kernel.accesses]


def _better_order(kernel: Kernel, tuning: Tuning) -> Tree | None:
    loops = _loops(kernel)
    extents = dict.fromkeys(range(kernel.rank), int(tuning.dense_extent))
    extents |= {loop: int(tuning.sparse_extent) for operand in kernel.sparse_inputs for loop in loops[operand]}
    for access, own in zip(kernel.accesses, loops):
        extents |= {loop: max(size, 1) for loop, size in zip(own, access.shape) if size is not None}
    sizes = []
    for access, own in zip(kernel.inputs, loops):
        entries = tuning.leaf_entries * max(extents[loop] for loop in own) if access.is_sparse else None
        sizes.append(size_of(own, None if entries is None else Statistics(entries, ()), extents))
    model, result = CostModel(extents, tuning, may_densify=False, has_blas=False), frozenset(loops[-1])
    order = best_order([Tree(size, number) for number, size in enumerate(sizes)], result, model)
    steps = list(steps_in(order))
    is_better = order.cost * tuning.least_guessed_gain < model.step(sizes, result).cost
    return order if is_better and not any(map(loses_pattern, steps[:-1])) else None


def _split(op: Operation, kernel: Kernel, order: Tree) -> None:
    with building_at(InsertPoint.before(op), op) as b:
        *inputs, output = [(Value(b, x.tensor), own) for x, own in zip(kernel.accesses, _loops(kernel))]

        def value_of(tree: Tree) -> _Subscripted:
            if tree.factor is not None:
                return inputs[tree.factor]
            parts = list(map(value_of, tree.parts))
            return _contracted(parts, _temporary(tree, parts))

        result, _ = _contracted(list(map(value_of, order.parts)), output, values_of(b, _scales(op)))
    replace(op, [result])


def _temporary(step: Tree, parts: Sequence[_Subscripted]) -> _Subscripted:
    """A tensor of zeros, with its sparse dimensions first."""
    sources = {loop: (tensor, dim) for tensor, own in parts for dim, loop in enumerate(own)}
    loops = sorted((loop for loop in sources if loop in step.size.labels), key=lambda x: x not in step.size.sparse)
    shape = tuple(types.shape_of(sources[loop][0].type)[sources[loop][1]] for loop in loops)
    levels = [Compressed() if loop in step.size.sparse else Dense() for loop in loops]
    first = parts[0][0]
    type = types.tensor(first.element_type, shape, plain(levels, range(len(loops))) if step.size.sparse else None)
    sizes = [generic.size_of(*sources[loop]) for loop in loops]
    tensor = generic.empty(first.b, type, sizes.__getitem__)
    if not step.size.sparse:
        zero = first.b.constant(0, first.element_type)
        tensor = generic.generic([tensor], [AffineMap.identity(len(loops))], lambda _: zero)
    return tensor, loops


def _contracted(parts: Sequence[_Subscripted], output: _Subscripted, scales: Sequence[Value] = ()) -> _Subscripted:
    """Adds the product of the parts and scales to the output."""
    numbers = {loop: number for number, loop in enumerate(sorted({loop for _, own in parts for loop in own}))}
    accesses = [*parts, output]
    maps = [AffineMap(len(numbers), 0, tuple(AffineExpr.dimension(numbers[x]) for x in own)) for _, own in accesses]

    def body(*values: Value) -> Value:
        product = reduce(operator.mul, [*values[:-1], *scales])
        return product if len(output[1]) == len(numbers) and types.encoding_of(output[0].type) else values[-1] + product

    return generic.generic([tensor for tensor, _ in accesses], maps, body), output[1]
