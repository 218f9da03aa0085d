"""Elementwise operations, with NumPy's broadcasting and dtypes, and with fill values."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.arguments import Out, deliver
from sparsa.array.errors import ScalarOverflowError
from sparsa.array.execution import as_operand, evaluate, is_sparse
from sparsa.array.tracing.traced import concrete
from sparsa.errors import ArgumentError, OperandTypeError
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.kind import checked_dtype, real_dtype
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node
from sparsa.graph.result_format import stores_zeros

__all__ = ["astype", "clip", "conj", "imag", "isclose", "nan_to_num", "real", "round", "where"]

_ANNIHILATORS = {
    **dict.fromkeys(("multiply", "logical_and", "bitwise_and"), (0, 1)),
    **dict.fromkeys(("divide", "floor_divide", "left_shift", "right_shift", "ldexp"), (0,)),
}
"""The arguments whose absent zero makes the result an absent zero, whatever the others are."""
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
type Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
_WEAK = frozenset((int, float, complex))
_PLAIN_UFUNCS = {x for x in vars(np).values() if isinstance(x, np.ufunc) and x.nout == 1 and not x.signature}


def is_plain_sparse(node: Node) -> bool:
    """Whether the array is sparse and zero where it has no entry."""
    return node.is_sparse and node.fill is None


def pointwise(
    function: Callable[..., Expression],
    nodes: Sequence[Node],
    annihilators: Sequence[int] = (),
    keeps_zero: bool = False,
) -> Node:
    """The function of each cell. `keeps_zero` says that it gives zero where all sparse operands are absent."""
    loops = Loops()
    body = function(*(loops.value(node) for node in nodes))
    sparse = [node for node in nodes if node.is_sparse]
    if zeros := [nodes[number] for number in annihilators if is_plain_sparse(nodes[number])]:
        return loops.finish(ex.at(reduce(ex.at, map(loops.stored, zeros)), body))
    if not sparse or not (keeps_zero or all(node.is_sparse or not node.ndim for node in nodes)):
        return loops.finish(body)
    fill = None if keeps_zero else _fill_after(function, nodes)
    return loops.finish(ex.at(reduce(ex.either, map(loops.stored, sparse)), body), fill=fill)


def _fill_after(function: Callable[..., Expression], nodes: Sequence[Node]) -> Node:
    loops = Loops()
    scalars = [node.fill if node.is_sparse else node for node in nodes]
    values = [ex.zero(node.dtype) if scalar is None else loops.value(scalar) for node, scalar in zip(nodes, scalars)]
    return loops.finish(function(*values), ())


def _keeps_zero(function: np.ufunc, nodes: Sequence[Node]) -> bool:
    """Tries NumPy's function on zeros, and on a stand-in of the same sign for each scalar."""
    samples = [0 if is_plain_sparse(node) else node.sign for node in nodes]
    if None in samples:
        return False
    try:
        with np.errstate(all="ignore"):
            return not function(*(node.dtype.type(sample) for node, sample in zip(nodes, samples)))
    except ValueError as error:
        raise ArgumentError(str(error)) from None


@lru_cache(maxsize=1024)
def loop_dtypes(ufunc: np.ufunc, given: tuple[np.dtype | type, ...]) -> tuple[np.dtype, ...]:
    """Those that the arguments are cast to, and last the result's. `given` has Python types for plain numbers."""
    try:
        return tuple(map(checked_dtype, ufunc.resolve_dtypes((*given, None))))
    except TypeError as error:
        raise OperandTypeError(str(error)) from None


def ufunc_expression(ufunc: np.ufunc, *arguments: Expression) -> Expression:
    *inputs, dtype = loop_dtypes(ufunc, tuple(argument.dtype for argument in arguments))
    return ex.Ufunc(dtype, ufunc.__name__, tuple(map(ex.cast, arguments, inputs)))


def describe_ufunc(ufunc: np.ufunc, *nodes: Node) -> Node:
    return _without_fill_cells(applied(ufunc, *nodes))


def _without_fill_cells(node: Node) -> Node:
    """A sparse array of truth values without the entries that equal its fill, as SciPy's comparisons give it."""
    if node.dtype != ex.BOOL or not node.is_sparse:
        return node
    loops = Loops()
    entry = loops.stored(node)
    if node.fill is None:
        return loops.finish(ex.select(entry, ex.literal(True, ex.BOOL)))
    body = ex.select(ex.test("not_equal", ex.filled(entry), loops.value(node.fill)), entry)
    # With a fill, blocks stay only if they are asked for.
    format = node.encoding.with_widths(0, 0) if stores_zeros(node.encoding, node.shape) else None
    return loops.finish(body, fill=node.fill, format=format)


def applied(ufunc: np.ufunc, *nodes: Node) -> Node:
    """The ufunc's result, with an entry wherever its operands lead to one."""
    if ufunc is np.multiply and all(node.fill is None for node in nodes):
        # A bare product is what fusion can move inside a sum.
        loops = Loops()
        return loops.finish(ufunc_expression(ufunc, *map(loops.stored, nodes)))
    loop_dtypes(ufunc, tuple(node.dtype for node in nodes))
    annihilators = _ANNIHILATORS.get(ufunc.__name__, ())
    return pointwise(lambda *xs: ufunc_expression(ufunc, *xs), nodes, annihilators, _keeps_zero(ufunc, nodes))


def typed_scalar(number: complex, dtype: np.dtype) -> np.ndarray:
    try:
        return np.asarray(number, dtype)
    except OverflowError as error:
        raise ScalarOverflowError(str(error)) from None


def elementwise(ufunc: np.ufunc, *values: ArrayLike) -> Result:
    """Applies a ufunc. A Python number takes the dtype of the arrays beside it."""
    if ufunc not in _PLAIN_UFUNCS:
        return _of_several_results(ufunc, *values)
    operands, given, numbers = list(values), (), ()
    for number, value in enumerate(values):
        if type(value) in _WEAK:
            given += (type(value),)
            numbers += (number,)
        else:
            operands[number] = value = as_operand(value)
            given += (value.dtype,)
    for number in numbers:
        value, dtype = values[number], loop_dtypes(ufunc, given)[number]
        if dtype.kind in "iu" and ufunc in _COMPARISONS and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            dtype = np.min_scalar_type(value) if -(1 << 63) <= value < 1 << 64 else ex.FLOAT64
        operands[number] = typed_scalar(value, dtype)
    is_integer_power = ufunc is np.power and loop_dtypes(ufunc, given)[1].kind == "i"
    if is_integer_power and 0 not in operands[0].shape and concrete((operands[1] < 0).any()):
        raise ArgumentError("integers cannot be raised to negative integer powers")
    is_squared = ufunc is np.power and type(values[1]) in (int, float) and values[1] == 2
    if is_squared and operands[0].dtype == operands[1].dtype:
        return evaluate(describe_ufunc, np.square, operands[0])
    return evaluate(describe_ufunc, ufunc, *operands)


def _of_several_results(ufunc: np.ufunc, *values: Operand) -> Result:
    if ufunc is np.divmod:
        return elementwise(np.floor_divide, *values), elementwise(np.remainder, *values)
    if ufunc is np.modf:
        whole = elementwise(np.trunc, elementwise(np.multiply, *values, np.float16(1)))
        fraction = where(elementwise(np.isinf, whole), 0, elementwise(np.subtract, *values, whole))
        return elementwise(np.copysign, fraction, whole), whole
    raise OperandTypeError(f"the ufunc {ufunc.__name__!r} is not supported; try A.stored.map(function)")


def power(base: Operand, exponent: Operand) -> Result:
    """The operator `**`, which in NumPy is `square` or `sqrt` for two exponents."""
    if type(exponent) is int and exponent == 2:
        return evaluate(describe_ufunc, np.square, base)
    if type(exponent) is float and exponent == 0.5 and base.dtype.kind in "fc":
        return evaluate(describe_ufunc, np.sqrt, base)
    return elementwise(np.power, base, exponent)


def describe_cast(dtype: np.dtype, node: Node) -> Node:
    return pointwise(lambda x: ex.cast(x, dtype), [node], keeps_zero=node.fill is None)


def in_dtype(node: Node, dtype: np.dtype) -> Node:
    return node if node.dtype == dtype else describe_cast(dtype, node)


def astype(
    array: ArrayLike, dtype: DTypeLike, *, copy: bool = True, casting: Casting = "unsafe", order: str = "K"
) -> Result:
    """The same entries with values of another type. `order` has no effect."""
    array, wanted = as_operand(array), checked_dtype(np.dtype(dtype))
    if not np.can_cast(array.dtype, wanted, casting):
        raise OperandTypeError(f"cannot cast from {array.dtype} to {wanted} under the rule {casting!r}")
    return array if wanted == array.dtype and not copy else evaluate(describe_cast, wanted, array)


def describe_part(name: str, node: Node) -> Node:
    dtype = real_dtype(node.dtype)
    return pointwise(lambda x: ex.Ufunc(dtype, name, (x,)), [node], keeps_zero=node.fill is None)


def real(array: ArrayLike) -> Result:
    """The real parts."""
    array = as_operand(array)
    return evaluate(describe_part, "real", array) if array.dtype.kind == "c" else array


def imag(array: ArrayLike) -> Result:
    """The imaginary parts."""
    return evaluate(describe_part, "imag", as_operand(array))


def conj(array: ArrayLike) -> Result:
    """The complex conjugate. A real array is its own."""
    array = as_operand(array)
    return elementwise(np.conjugate, array) if array.dtype.kind == "c" else array


def describe_where(_: None, condition: Node, then: Node, otherwise: Node) -> Node:
    dtype = checked_dtype(np.result_type(then.dtype, otherwise.dtype))
    is_zero = [is_plain_sparse(node) or node.sign == 0 for node in (then, otherwise)]
    keeps_zero = all(is_zero) or (is_plain_sparse(condition) and is_zero[1] and not (then.ndim and not then.is_sparse))
    annihilators = [0, 1] if otherwise.sign == 0 else [2] if then.sign == 0 else []

    def choose(condition: Expression, *choices: Expression) -> Expression:
        return ex.where(ex.cast(condition, ex.BOOL), *(ex.cast(choice, dtype) for choice in choices))

    return pointwise(choose, [condition, then, otherwise], annihilators, keeps_zero)


def _typed_alike(*values: ArrayLike, typed: Callable[[complex, np.dtype], np.ndarray] = typed_scalar) -> list[Result]:
    """Operands, of which Python numbers take the dtype that all promote to."""
    operands = [value if type(value) in _WEAK else as_operand(value) for value in values]
    dtype = np.result_type(*(value if type(value) in _WEAK else value.dtype for value in operands))
    return [typed(value, dtype) if type(value) in _WEAK else value for value in operands]


def _as_choice(number: complex, dtype: np.dtype) -> np.ndarray:
    """NumPy's `where` has a rule of its own for an integer that does not fit."""
    return np.where(True, number, np.zeros((), dtype)) if dtype.kind in "iu" else typed_scalar(number, dtype)


def where(condition: ArrayLike, then: ArrayLike, otherwise: ArrayLike) -> Result:
    """`then` where the condition holds, and `otherwise` elsewhere."""
    operands = [as_operand(condition), *_typed_alike(then, otherwise, typed=_as_choice)]
    if any(map(is_sparse, operands)):
        # A choice that is zero stores nothing.
        operands = [x if x.ndim else as_operand(concrete(x)) for x in operands]
    return evaluate(describe_where, None, *operands)


def clip(array: ArrayLike, min: ArrayLike = None, max: ArrayLike = None, out: Out = None) -> Result:
    """The values limited to the range from `min` to `max`; either may be None."""
    result = as_operand(array)
    if result.dtype.kind in "iu":
        bounds = np.iinfo(result.dtype)
        min = None if type(min) is int and min <= bounds.min else min
        max = None if type(max) is int and max >= bounds.max else max
    limits = {ufunc: limit for ufunc, limit in ((np.maximum, min), (np.minimum, max)) if limit is not None}
    for ufunc, limit in zip(limits, _typed_alike(result, *limits.values())[1:]):
        result = elementwise(ufunc, result, limit)
    return deliver(result, out)


def round(array: ArrayLike, decimals: int = 0, out: Out = None) -> Result:
    """The values rounded to this many decimals, with halves going to the even neighbour."""
    array = as_operand(array)
    is_exact, scale = array.dtype.kind in "iu", 10.0 ** abs(decimals)
    if decimals == 0 or (is_exact and decimals > 0):
        return deliver(array if is_exact else elementwise(np.rint, array), out)
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    rounded = elementwise(back, elementwise(np.rint, elementwise(there, array, scale)), scale)
    return deliver(astype(rounded, array.dtype, copy=False), out)


def _describe_nan_to_num(_: None, node: Node, *replacements: Node) -> Node:
    def replaced(value: Expression, nan: Expression, posinf: Expression, neginf: Expression) -> Expression:
        infinity = ex.where(ex.test("greater", value, ex.zero(value.dtype)), posinf, neginf)
        return ex.where(ex.test("isnan", value), nan, ex.where(ex.test("isinf", value), infinity, value))

    return pointwise(replaced, [node, *replacements], keeps_zero=node.fill is None)


def nan_to_num(
    array: ArrayLike, copy: bool = True, nan: float = 0.0, posinf: ArrayLike = None, neginf: ArrayLike = None
) -> Result:
    """The values with NaN and the infinities replaced, by zero and the largest numbers unless given."""
    array = as_operand(array)
    if not copy and array.ndim and not is_sparse(array):
        return deliver(nan_to_num(array, True, nan, posinf, neginf), array)
    if array.dtype.kind == "c":
        parts = [nan_to_num(part(array), True, nan, posinf, neginf) for part in (real, imag)]
        return elementwise(np.add, parts[0], elementwise(np.multiply, parts[1], 1j))
    if array.dtype.kind != "f":
        return astype(array, array.dtype, copy=not is_sparse(array))
    largest = np.finfo(array.dtype).max
    given = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    return evaluate(_describe_nan_to_num, None, array, *(np.asarray(concrete(x), array.dtype) for x in given))


def _describe_closeness(equal_nan: bool, *nodes: Node) -> Node:
    def is_close(left: Expression, right: Expression, rtol: Expression, atol: Expression) -> Expression:
        gap, size = (ufunc_expression(np.absolute, x) for x in (ufunc_expression(np.subtract, left, right), right))
        limit = ufunc_expression(np.add, atol, ufunc_expression(np.multiply, rtol, size))
        is_near = ex.apply("bitwise_and", ufunc_expression(np.less_equal, gap, limit), ex.test("isfinite", right))
        return ex.apply("bitwise_or", is_near, ex.same(left, right) if equal_nan else ex.test("equal", left, right))

    dtype = np.result_type(nodes[0].dtype, nodes[1].dtype, 1.0)
    closeness = pointwise(lambda x, y, *limits: is_close(ex.cast(x, dtype), ex.cast(y, dtype), *limits), nodes)
    return _without_fill_cells(closeness)


def isclose(
    left: ArrayLike, right: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Result:
    """Where two arrays agree within a tolerance, as in NumPy."""
    return evaluate(
        _describe_closeness, bool(equal_nan), *_typed_alike(left, right, 1.0)[:2], as_operand(rtol), as_operand(atol)
    )
