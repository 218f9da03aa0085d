"""The run-time checks that come before a kernel's loops."""

from collections.abc import Sequence

from sparsa.emit.nest import Nest
from sparsa.errors import ShapeError
from sparsa.ir.value import Value


def check_sizes(nest: Nest) -> None:
    """Ends the call unless every subscript stays inside its operand, and the hints are true."""
    _check_subscripts(nest)
    b, hints, extents = nest.b, nest.kernel.hints, nest.binder.extents
    if hints.whole_blocks:
        for variable, (_, _, block) in nest.plan.space.splits.items():
            b.require((extents[variable] % block).eq(0), ShapeError, "a block size does not divide its extent")
    vectors = nest.plan.vectors
    if vectors is not None and vectors.has_narrow_offsets:
        message = "an extent is too large for enable-simd-index32"
        b.require(extents[vectors.variable] <= 1 << 31, ShapeError, message)
    if hints.narrow and nest.kernel.output.is_sparse:
        for size in nest.sizes:
            b.require(size <= 1 << 31, ShapeError, "an extent is too large for 32-bit coordinates")


def _check_subscripts(nest: Nest) -> None:
    b, kernel, extents = nest.b, nest.kernel, nest.binder.extents
    lowest = {variable: b.constant(0) for variable in range(kernel.rank)}
    highest = {variable: extents[variable] - 1 for variable in range(kernel.rank)}
    is_empty = b.flag(False)

    def span(terms: Sequence[tuple[int, int]], offset: int) -> tuple[Value, Value]:
        products = [(lowest[v] * factor, highest[v] * factor, factor) for v, factor in terms]
        ends = [(low, high) if factor > 0 else (high, low) for low, high, factor in products]
        return sum((end[0] for end in ends), b.constant(offset)), sum((end[1] for end in ends), b.constant(offset))

    if kernel.quotients or any(x.bare is None for access in kernel.accesses for x in access.subscripts):
        for variable in range(kernel.rank):
            is_empty |= extents[variable].eq(0)
    for quotient in kernel.quotients:
        low, high = span(quotient.source.terms, quotient.source.offset)
        b.require(is_empty | (low >= 0), ShapeError, "a subscript divides a negative index")
        lowest[quotient.variable] = b.constant(0)
        highest[quotient.variable] = high.min(quotient.modulus - 1) if quotient.modulus else high // quotient.divisor
    for operand, (access, sizes) in enumerate(zip(kernel.accesses, [*(x.sizes for x in nest.inputs), nest.sizes])):
        name = "the result" if access is kernel.output else f"operand {operand}"
        for dim, (subscript, size) in enumerate(zip(access.subscripts, sizes)):
            if subscript.bare is not None and subscript.bare < kernel.rank:
                if size is not extents[subscript.bare]:
                    message = f"dimension {dim} of {name} differs in size from another with the same index"
                    b.require(size.eq(extents[subscript.bare]), ShapeError, message)
            else:
                low, high = span(subscript.terms, subscript.offset)
                fits = is_empty | ((low >= 0) & (high < size))
                b.require(fits, ShapeError, f"the subscript of dimension {dim} of {name} runs past its size")
