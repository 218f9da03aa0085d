"""A `linalg.generic` as the planner and the emitter see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineDimExpr, AffineExpr

from sparsa.errors import CompileError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.ir import types
from sparsa.ir.attributes import attribute, integer_of, located
from sparsa.kernel.body import Body, analyze
from sparsa.kernel.presence import Formula, Stored
from sparsa.kernel.scalar_ops import is_literal_zero


@dataclass(frozen=True)
class Subscript:
    """A sum of multiples of variables, and an offset."""

    terms: tuple[tuple[int, int], ...] = ()
    offset: int = 0

    @staticmethod
    def of(variable: int) -> Subscript:
        return Subscript(((variable, 1),))

    @property
    def variables(self) -> list[int]:
        return [variable for variable, _ in self.terms]

    @property
    def bare(self) -> int | None:
        """The variable, if the subscript is nothing more."""
        is_bare = len(self.terms) == 1 and self.terms[0][1] == 1 and not self.offset
        return self.terms[0][0] if is_bare else None

    def __add__(self, other: Subscript) -> Subscript:
        factors = dict(self.terms)
        for variable, factor in other.terms:
            factors[variable] = factors.get(variable, 0) + factor
        return Subscript(tuple(term for term in factors.items() if term[1]), self.offset + other.offset)

    def __mul__(self, scale: int) -> Subscript:
        return Subscript(tuple((v, factor * scale) for v, factor in self.terms if scale), self.offset * scale)

    def at(self, indices: Mapping[int, Any]) -> Any:
        return sum((indices[variable] * factor for variable, factor in self.terms), self.offset)


@dataclass(frozen=True)
class Derived:
    """A variable without a loop of its own: `source floordiv divisor mod modulus`."""

    variable: int
    source: Subscript
    divisor: int = 1
    modulus: int | None = None
    is_exact: bool = False
    """Iterations in which the division leaves a remainder are skipped."""
    is_bounded: bool = False
    """Iterations in which the variable falls outside its extent are skipped."""


@dataclass(frozen=True)
class Access:
    tensor: SSAValue
    encoding: Encoding
    subscripts: tuple[Subscript, ...]
    shape: types.StaticShape
    element: Attribute

    @property
    def is_sparse(self) -> bool:
        return not self.encoding.is_dense


@dataclass(frozen=True)
class Hints:
    """What a front end knows of the operands' sizes. Each is a unit attribute `sparsa.<name>`."""

    hypersparse: bool = False
    """Some extent is so large that nothing may cost in proportion to it."""
    whole_blocks: bool = False
    """Every block size divides its extent."""
    narrow: bool = False
    """Every extent is below 2^31."""

    @property
    def are_given(self) -> bool:
        """Whether a front end has looked at the sizes. If not, any extent may far exceed the entries."""
        return self != Hints()


@dataclass(frozen=True)
class Kernel:
    inputs: tuple[Access, ...]
    output: Access
    arguments: Mapping[SSAValue, int]
    """For each block argument that is read from an input, the number of that input."""
    rank: int
    """Variables below this are the loops of the generic; `quotients` follow."""
    quotients: tuple[Derived, ...]
    body: Body
    hints: Hints
    indices_read: frozenset[int]

    @property
    def accesses(self) -> tuple[Access, ...]:
        return (*self.inputs, self.output)

    @cached_property
    def sparse_inputs(self) -> list[int]:
        return [operand for operand, access in enumerate(self.inputs) if access.is_sparse]

    @property
    def is_elementwise(self) -> bool:
        """Whether every loop indexes every sparse input."""
        return all(len(self.inputs[operand].shape) == self.rank for operand in self.sparse_inputs)

    @property
    def is_associative(self) -> bool:
        """Whether the body reduces with an op whose partial results can be merged in any order."""
        return self.body.combiner is not None and self.body.combiner.merge is not None

    @cached_property
    def factors(self) -> list[int]:
        """The inputs that the term of a sum is a plain multiple of."""
        combiner = self.body.combiner
        if combiner is None or combiner.merge not in ("arith.addf", "arith.addi"):
            return []
        waiting, leaves = [combiner.term], []
        while waiting:
            value = waiting.pop()
            if not value.has_one_use():
                continue
            if isinstance(value.owner, Operation) and value.owner.name in ("arith.mulf", "arith.muli"):
                waiting += value.owner.operands
            elif value in self.arguments:
                leaves.append(self.arguments[value])
        return [operand for operand in leaves if list(self.arguments.values()).count(operand) == 1]

    @property
    def reductions(self) -> list[int]:
        kept = {variable for subscript in self.output.subscripts for variable in subscript.variables}
        for quotient in reversed(self.quotients):
            kept.update(quotient.source.variables if quotient.variable in kept else ())
        return [variable for variable in range(self.rank) if variable not in kept]


def is_empty(tensor: SSAValue) -> bool:
    """Whether a sparse tensor is known to have no entries."""
    op = tensor.owner
    if not isinstance(op, Operation):
        return False
    if op.name == "linalg.fill":
        return is_literal_zero(op.operands[0])
    is_copy = any(operand.type == tensor.type for operand in op.operands)
    return op.name == "tensor.empty" or (op.name == "bufferization.alloc_tensor" and not is_copy)


def allows_duplicates(encoding: Encoding | None) -> bool:
    """Whether a tensor in this encoding may store one cell several times. The cell then holds the sum."""
    if encoding is None:
        return False
    return any(not (level.type.unique or encoding.has_runs(number)) for number, level in enumerate(encoding.levels))


def kernel_of(generic: Operation) -> Kernel:
    """Takes a generic with one result. Operands that the body ignores still give extents."""
    maps = [entry.data for entry in attribute(generic, "indexing_maps")]
    rank, block = maps[0].num_dims, generic.regions[0].block
    quotients: list[Derived] = []
    accesses = []
    for operand, indexing in zip(generic.operands, maps):
        subscripts = tuple(_subscript(generic, result, rank, quotients) for result in indexing.results)
        accesses.append(_access(operand, subscripts))
    output, previous = accesses[-1], block.args[-1] if block.args[-1].uses else None
    read = list(zip(block.args, accesses[:-1]))
    if previous is not None and output.is_sparse and not is_empty(output.tensor):
        read.append((previous, output))
        previous = None
    inputs = tuple(dict.fromkeys(access for _, access in read))
    arguments: dict[SSAValue, int] = {argument: inputs.index(access) for argument, access in read}
    stored: dict[SSAValue, Formula] = {
        argument: Stored(number) for argument, number in arguments.items() if inputs[number].is_sparse
    }
    if previous is not None and output.is_sparse:
        stored[previous] = False
    indices_read = frozenset(integer_of(op, "dim") for op in block.walk() if op.name == "linalg.index")
    hints = Hints(*(f"sparsa.{name}" in generic.attributes for name in Hints.__annotations__))
    body = analyze(block, stored, previous)
    return Kernel(inputs, output, arguments, rank, tuple(quotients), body, hints, indices_read)


def _access(operand: SSAValue, subscripts: Sequence[Subscript]) -> Access:
    if not subscripts and not hasattr(operand.type, "get_shape"):
        return Access(operand, row_major(0), (), (), operand.type)
    encoding = types.encoding_of(operand.type) or row_major(len(subscripts))
    return Access(operand, encoding, tuple(subscripts), types.shape_of(operand.type), types.element_of(operand.type))


def _subscript(generic: Operation, expression: AffineExpr, rank: int, quotients: list[Derived]) -> Subscript:
    if isinstance(expression, AffineDimExpr):
        return Subscript.of(expression.position)
    if isinstance(expression, AffineConstantExpr):
        return Subscript(offset=expression.value)
    if isinstance(expression, AffineBinaryOpExpr):
        left, right = (_subscript(generic, side, rank, quotients) for side in (expression.lhs, expression.rhs))
        if expression.kind is AffineBinaryOpKind.Add:
            return left + right
        if expression.kind is AffineBinaryOpKind.Mul and not (left.terms and right.terms):
            return left * right.offset if left.terms else right * left.offset
        if not right.terms and right.offset > 0:
            variable, size = rank + len(quotients), right.offset
            if expression.kind is AffineBinaryOpKind.Mod:
                quotients.append(Derived(variable, left, modulus=size))
            else:
                rounding = size - 1 if expression.kind is AffineBinaryOpKind.CeilDiv else 0
                quotients.append(Derived(variable, left + Subscript(offset=rounding), size))
            return Subscript.of(variable)
    raise CompileError(located(generic, f"the subscript {expression} is not affine in the loop indices"))
