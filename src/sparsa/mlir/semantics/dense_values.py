"""Makes a kernel without semiring ops give the values that it would give on dense tensors.

The emitter skips each point at which the body has no entry. That is right for `x += a * b`, and for a result that
starts as zeros and is written once. Any other body is rewritten so that it has an entry everywhere:

x = min(x, a)             =>   x = min(x, a or else 0)
a == b                    =>   (a or else 0) == b
x(i) = -a(i, j)           =>   x(i) = true ? -a(i, j) : x(i)
x = 2 * x + a   (sparse)  =>   t = convert x;  t = 2 * t + a;  x = convert t
"""

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.compiler.passes.rewriting import building_at, building_before
from sparsa.ir import types
from sparsa.ir.attributes import integer_of, producer, terminator
from sparsa.ir.enums import FLOAT_PREDICATES, INTEGER_PREDICATES
from sparsa.ir.generic import converted, semiring_region
from sparsa.ir.scalar_table import SCALAR_OPS, Rule
from sparsa.ir.structured import indexing_maps
from sparsa.ir.value import Value
from sparsa.kernel.body import analyze
from sparsa.kernel.kernel import Kernel, is_empty, kernel_of
from sparsa.kernel.scalar_ops import SEMIRING_CASES, SUBTRACTIONS, rule_of

_PREDICATES = {"arith.cmpi": INTEGER_PREDICATES, "arith.cmpf": FLOAT_PREDICATES}
_TRUE_OF_ZEROS = frozenset("eq sle sge ule uge oeq ole oge ord ueq true".split())


def has_semiring_ops(kernel: Operation) -> bool:
    """Whether the body says for itself what an absent entry means."""
    return any(op.name in SEMIRING_CASES for op in kernel.regions[0].block.ops)


def may_skip_zeros(kernel: Operation) -> bool:
    """Whether the kernel is right as it stands, whichever of its inputs lack entries."""
    block = kernel.regions[0].block
    is_plain_write = not block.args[-1].uses and _writes_each_cell_once(kernel)
    return (is_plain_write or _only_adds(block)) and not any(map(_is_true_of_zeros, block.ops))


def keep_dense_values(op: Operation) -> None:
    """Takes a `linalg.generic` with one output."""
    if has_semiring_ops(op) or not any(map(types.has_sparse_level, op.operand_types)):
        return
    for comparison in [x for x in op.regions[0].block.ops if _is_true_of_zeros(x)]:
        if all(op.is_ancestor(x.owner) and not producer(x, "arith.constant") for x in comparison.operands):
            _fill_with_zeros(comparison, 0)
    if types.has_sparse_level(op.operands[-1].type):
        if _writes_each_cell_once(op):
            return
        if not _suits_sparse_result(op):
            _compute_densely(op)
    _visit_every_point(op)


def _is_true_of_zeros(op: Operation) -> bool:
    return op.name in _PREDICATES and _PREDICATES[op.name][integer_of(op, "predicate")] in _TRUE_OF_ZEROS


def _writes_each_cell_once(op: Operation) -> bool:
    written = indexing_maps(op)[-1]
    return written.is_projected_permutation() and len(written.results) == written.num_dims


def _revisits_cells(kernel: Kernel) -> bool:
    """Whether two points may write one cell."""
    told = {subscript.variables[0] for subscript in kernel.output.subscripts if len(subscript.terms) == 1}
    return not told.issuperset(range(kernel.rank))


def _only_adds(block: Block) -> bool:
    """Whether the output reaches the result just through ops that leave it alone when their other operand is zero."""
    value: SSAValue = block.args[-1]
    while value.has_one_use():
        (use,) = value.uses
        op = use.operation
        if op is block.last_op:
            return True
        is_sum = rule_of(op) is Rule.UNITES and SCALAR_OPS[op.name].identity == "0"
        if op.parent is not block or not (is_sum or (op.name in SUBTRACTIONS and use.index == 0)):
            return False
        value = op.results[0]
    return False


def _suits_sparse_result(op: Operation) -> bool:
    """Whether the result can be built entry by entry, though the loops miss some cells or come back to them."""
    block, kernel = op.regions[0].block, kernel_of(op)
    is_associative = analyze(block, {}, block.args[-1]).combiner is not None
    reaches_all = indexing_maps(op)[-1].is_projected_permutation()
    if not is_empty(op.operands[-1]):
        # The partial results are built apart, with zeros in the cells of their blocks that the loops miss.
        return is_associative and bool(kernel.reductions) and (reaches_all or _only_adds(block))
    if not _revisits_cells(kernel) or is_associative:
        return True
    return _only_adds(block) or (reaches_all and kernel.body.previous is not None and kernel.body.presence is True)


def _compute_densely(op: Operation) -> None:
    encoding = types.encoding_of(op.results[0].type)
    with building_before(op) as b:
        op.operands[-1] = converted(Value(b, op.operands[-1]), None).ssa
    result = Rewriter.replace_value_with_new_type(op.results[0], op.operands[-1].type)
    uses = set(result.uses)
    with building_at(InsertPoint.after(op), op) as b:
        final = converted(Value(b, result), encoding)
    result.replace_uses_with_if(final.ssa, uses.__contains__)


def _visit_every_point(op: Operation) -> None:
    block, kernel = op.regions[0].block, kernel_of(op)
    output, last, revisits = block.args[-1], terminator(block), _revisits_cells(kernel)
    if _only_adds(block) or not kernel.sparse_inputs or (kernel.output.is_sparse and not revisits):
        return
    # Zero changes no unsigned maximum. A sparse result still gets the zeros that MLIR stores in it.
    if not kernel.output.is_sparse and kernel.body.combiner and kernel.body.combiner.merge == "arith.maxui":
        return
    if not output.uses:
        # Where a sparse kernel does not read its output, it starts from zeros.
        if not _writes_each_cell_once(op) and (revisits or not is_empty(op.operands[-1])):
            with building_before(last) as b:
                choices = (b.flag(True), Value(b, last.operands[0]), Value(b, output))
                last.operands[0] = b.value("arith.select", choices, output.type).ssa
    elif revisits and (combiner := analyze(block, {}, output).combiner) is not None:
        _fill_with_zeros(combiner.op, combiner.op.operands.index(combiner.term))
    elif kernel.body.presence is not True:
        _fill_with_zeros(last, 0)


def _fill_with_zeros(user: Operation, number: int) -> None:
    """Gives the op a zero wherever this operand is absent."""
    operand, kernel = user.operands[number], user.parent_op()
    assert kernel is not None
    with building_before(kernel) as b:
        zero = b.constant(0, operand.type)
    with building_before(user) as b:
        regions = [semiring_region(b, [operand.type], lambda x: x), semiring_region(b, [], lambda: zero)]
        user.operands[number] = b.op(
            "sparse_tensor.unary", [Value(b, operand)], [operand.type], regions=regions
        ).results[0]
