"""What the scalar body of a kernel means for its loops."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from xdsl.ir import Block, Operation, SSAValue

from sparsa.kernel.presence import Formula, both, either, presence_under
from sparsa.kernel.scalar_ops import (
    ASSOCIATIVE,
    SEMIRING_CASES,
    SUBTRACTIONS,
    VECTOR_MATH,
    cases_of,
    deciding_operands,
    is_arithmetic,
    rule_of,
)

SEMIRING_OPS = frozenset({*SEMIRING_CASES, "sparse_tensor.yield"})
IN_ORDER = "sparsa.in_order"
"""Marks a `sparse_tensor.reduce` that must take its terms one by one, in the order of their coordinates."""
_VECTOR_MATH_SIZE = 50


@dataclass(frozen=True)
class Accumulation:
    """How a body reduces: it has the form `op(result, term)`, and nothing else reads the result."""

    op: Operation
    term: SSAValue
    merge: str | None
    """The associative op that joins partial results, if one is known."""

    @property
    def identity(self) -> SSAValue | None:
        """What a custom reduction starts from where the result has no value yet."""
        return self.op.operands[2] if self.op.name == "sparse_tensor.reduce" else None

    @property
    def is_ordered(self) -> bool:
        """Whether partial results cannot be joined at all, not even by `op`."""
        return IN_ORDER in self.op.attributes


@dataclass(frozen=True)
class Body:
    """The scalar body of a kernel, and what the planner and the emitter need to know of it."""

    block: Block
    root: SSAValue
    previous: SSAValue | None
    """The argument through which the body reads the result as it stands, if it does."""
    combiner: Accumulation | None
    presence: Formula
    is_exact: bool
    """The body has a result wherever `presence` holds."""
    is_arithmetic: bool
    """The body can run on any operands, needed or not."""
    has_effects: bool

    @property
    def size(self) -> int:
        """About how many instructions the body takes, which decides whether copies of it are worth having."""
        return sum(_VECTOR_MATH_SIZE if op.name in VECTOR_MATH else 1 for op in self.block.ops)


def is_speculatable(op: Operation) -> bool:
    return all(is_arithmetic(x) or x.name in SEMIRING_OPS or x.name == "linalg.index" for x in op.walk())


def _only_reads(op: Operation) -> bool:
    harmless = ("tensor.extract", "tensor.dim", "scf.if", "scf.for", "scf.yield", "affine.apply", "linalg.index")
    return all(is_arithmetic(x) or x.name in SEMIRING_OPS or x.name in harmless for x in op.walk())


def analyze(block: Block, stored: Mapping[SSAValue, Formula], previous: SSAValue | None) -> Body:
    """Works out a body's presence and its combiner. `stored` says where each block argument is present."""
    *ops, terminator = block.ops
    root = terminator.operands[0]
    known, is_exact = dict(stored), True
    combiner = _combiner(root, previous)
    for op in ops:
        formula, is_op_exact = _presence_after(op, known)
        known.update(dict.fromkeys(op.results, formula))
        is_exact &= is_op_exact
    presence = known.get(combiner.term if combiner else root, True)
    return Body(
        block,
        root,
        previous,
        combiner,
        presence,
        is_exact,
        is_arithmetic=all(map(is_speculatable, ops)),
        has_effects=not all(map(_only_reads, ops)),
    )


def _presence_after(op: Operation, known: Mapping[SSAValue, Formula]) -> tuple[Formula, bool]:
    """Where the op's result may be present, and whether it is present in all of those places."""
    operands = [known.get(operand, True) for operand in deciding_operands(op)]
    if op.name not in SEMIRING_CASES:
        return presence_under(rule_of(op), operands, True, both, either), True
    # A formula cannot say "absent", so the case in which all are present lies within any other.
    cases = cases_of(op)
    partial = [case for case in cases if case.absent]
    formula: Formula = False
    for case in partial or cases:
        formula = either(formula, reduce(both, (operands[n] for n in case.present), True))
    return formula, len(partial) < len(cases) and op.name != "sparse_tensor.select"


def _combiner(root: SSAValue, previous: SSAValue | None) -> Accumulation | None:
    op = root.owner
    if previous is None or not isinstance(op, Operation) or previous.get_user_of_unique_use() is not op:
        return None
    if previous not in op.operands[:2] or len(op.operands) < 2 or not root.has_one_use():
        return None
    is_first = op.operands[0] is previous
    term = op.operands[1 if is_first else 0]
    if op.name == "sparse_tensor.reduce":
        return Accumulation(op, term, None if IN_ORDER in op.attributes else _associative_op(op.regions[0].block))
    if op.name in ASSOCIATIVE:
        return Accumulation(op, term, op.name)
    return Accumulation(op, term, SUBTRACTIONS[op.name]) if op.name in SUBTRACTIONS and is_first else None


def _associative_op(block: Block) -> str | None:
    """The op, if the block just applies an associative one to its two arguments."""
    *ops, terminator = block.ops
    if len(ops) != 1 or ops[0].name not in ASSOCIATIVE or terminator.operands[0].owner is not ops[0]:
        return None
    return ops[0].name if set(ops[0].operands) == set(block.args) else None
