"""Semirings: what a product adds and multiplies with."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.ops import elementwise
from sparsa.array.runners import MOST_KERNELS_IN_MEMORY
from sparsa.array.tracing.trace import Trace
from sparsa.array.tracing.traced import Traced
from sparsa.errors import ArgumentError, OperandTypeError
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.nodes import Node
from sparsa.graph.operations import IndexNest, Input

type ScalarFunction = Callable[[ArrayLike, ArrayLike], ArrayLike]


@dataclass(frozen=True)
class Semiring:
    """`add` and `multiply` are ufuncs, or functions of two scalars that are made of ufuncs.

    `add` must be associative and commutative. `zero` is the result where there is no term. It defaults
    to the identity of `add`, and must be that identity if `add` is a function.
    """

    add: ScalarFunction
    multiply: ScalarFunction
    zero: ArrayLike = None

    @property
    def ignores_zeros(self) -> bool:
        """Whether a stored zero is known to act as no edge does."""
        annihilates = self.multiply in (np.multiply, np.logical_and)
        return annihilates and self.add in (np.add, np.logical_or, np.logical_xor) and not self.zero

    @property
    def distributes(self) -> bool:
        """Whether a product of many factors is known to give the same in any order."""
        if self.add in (np.minimum, np.maximum):
            return self.multiply in (np.add, np.minimum, np.maximum)
        return (self.add, self.multiply) == (np.logical_or, np.logical_and)


type SemiringLike = Semiring | str | tuple
PLUS_TIMES = Semiring(np.add, np.multiply)
_NAMED = {
    "plus_times": PLUS_TIMES,
    "min_plus": Semiring(np.minimum, np.add),
    "max_plus": Semiring(np.maximum, np.add),
    "max_times": Semiring(np.maximum, np.multiply, 0),
    "or_and": Semiring(np.logical_or, np.logical_and),
}


def resolve_semiring(given: SemiringLike) -> Semiring:
    if isinstance(given, tuple) and len(given) in (2, 3):
        given = Semiring(*given)
    if isinstance(given, str) and given in _NAMED:
        return _NAMED[given]
    if isinstance(given, Semiring) and callable(given.add) and callable(given.multiply):
        return given
    raise ArgumentError(f"unknown semiring {given!r}: use one of {', '.join(_NAMED)}, or Semiring(add, multiply, zero)")


class _Scalar(Traced, NDArrayOperatorsMixin):
    """What a semiring's function sees in place of a scalar: a traced value with the elementwise operations."""

    shape, ndim, dtype = (), 0, property(lambda self: self._node.dtype)
    real, imag = property(elementwise.real), property(elementwise.imag)
    astype, clip, round, __round__ = elementwise.astype, elementwise.clip, elementwise.round, elementwise.round
    any = all = lambda self: self.astype(bool)
    conj = conjugate = elementwise.conj
    __pow__ = __ipow__ = elementwise.power  # pyright: ignore[reportAssignmentType]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: ArrayLike, **options: object) -> Result:
        # `x += y` passes `out`, and rebinds the name.
        if method != "__call__" or options.keys() - {"out"}:
            self._refuse()
        return elementwise.elementwise(ufunc, *inputs)

    def __array_function__(self, function: Callable[..., object], _: object, args: tuple, kwargs: dict) -> Result:
        if function.__name__ not in elementwise.__all__:
            self._refuse()
        return getattr(elementwise, function.__name__)(*args, **kwargs)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OperandTypeError("a semiring's functions must be made of ufuncs on scalars; to branch, use np.where")

    __bool__ = __int__ = __float__ = __complex__ = __index__ = __array__ = _refuse


_known: dict[Hashable, Node] = {}
"""The nodes of earlier traces, since a function is traced again for each product."""


def scalar_op(function: ScalarFunction, *arguments: Expression) -> Expression:
    """The expression that a function of scalars computes. Numbers in it become literals."""
    if isinstance(function, np.ufunc):
        return elementwise.ufunc_expression(function, *arguments)
    if len(_known) > MOST_KERNELS_IN_MEMORY:
        _known.clear()
    trace = Trace(_known, _Scalar)
    scalars = [trace.lift(np.ones((), argument.dtype)) for argument in arguments]
    given = {scalar._node: argument for scalar, argument in zip(scalars, arguments)}
    for node in given:
        node.sign = None

    def expression_of(node: Node) -> Expression:
        if node.ndim or not isinstance(node.op, (Input, IndexNest)):
            scalars[0]._refuse()
        if node.is_input:
            return given.get(node) or ex.literal(trace.inputs[node], node.dtype)
        operands = list(map(expression_of, node.operands))
        return ex.rewrite(node.nest.body, lambda leaf: operands[leaf.operand] if isinstance(leaf, ex.Load) else leaf)

    return expression_of(trace.node_of(function(*scalars)))
