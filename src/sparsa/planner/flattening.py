"""Finds the kernels in which coordinates play no part, and that can run over the stored values alone."""

from dataclasses import replace

from sparsa.formats.encoding import row_major
from sparsa.kernel.body import analyze
from sparsa.kernel.kernel import Access, Kernel, Subscript
from sparsa.kernel.plan import Method, Output
from sparsa.kernel.presence import Stored
from sparsa.kernel.space import Space


def flattened(space: Space, output: Output) -> Kernel | None:
    """The kernel over just the values of its one sparse input."""
    kernel, body = space.kernel, space.kernel.body
    if not isinstance(body.presence, Stored) or kernel.indices_read or body.has_effects:
        return None
    pattern = kernel.inputs[body.presence.operand]
    variables = {subscript.bare for subscript in pattern.subscripts}
    is_whole = len(pattern.subscripts) == kernel.rank and variables == set(range(kernel.rank))
    has_gaps = pattern.encoding.is_padded or not pattern.encoding.is_contiguous
    has_padding = has_gaps or any(derived.is_bounded for derived in space.derived.values())
    if not is_whole or has_padding or any(access.subscripts for access in kernel.inputs if access is not pattern):
        return None
    if kernel.output.subscripts and output.method is not Method.SHARED:
        return None

    def flat(access: Access) -> Access:
        if not access.subscripts:
            return access
        return replace(access, encoding=row_major(1), subscripts=(Subscript.of(0),), shape=(None,))

    inputs, result = tuple(map(flat, kernel.inputs)), flat(kernel.output)
    return replace(kernel, inputs=inputs, output=result, rank=1, body=analyze(body.block, {}, body.previous))
