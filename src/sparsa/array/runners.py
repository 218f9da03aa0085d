"""Turns a graph into a Python function of its inputs' fields."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from sparsa.array.annotations import Result
from sparsa.array.sparse_array import SparseArray, make_array
from sparsa.compiler import debug
from sparsa.compiler.loading import compiling, load_kernels
from sparsa.configuration import Options, current
from sparsa.errors import WidthError
from sparsa.formats.layout import layout_of
from sparsa.graph.kind import Kind, kind_of, signature_of
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node, copied, in_order
from sparsa.graph.operations import IndexNest
from sparsa.graph.program import Arguments, Program, program_of, widened

type Runner = Callable[..., Result]
"""Takes the inputs' fields and gives the one finished result, or a list of them."""

MOST_KERNELS_IN_MEMORY = 2048


def fused(outputs: Sequence[Node]) -> list[Node]:
    """The roots of the graph that a program computes: each output, and then its fill value if it has one."""
    roots = [part for node in outputs for part in (_own(node), node.fill) if part is not None]
    if any(isinstance(operand.op, IndexNest) for node in in_order(roots) for operand in node.operands):
        with compiling:
            from sparsa.graph.fusion import fuse
            from sparsa.graph.row_blocking import tile
        copies = copied(roots)
        roots = [copies[root] for root in roots]
        fuse(roots)
        tile(roots)
    return roots


def _own(node: Node) -> Node:
    """The node, or a copy of it if it is an input, since a result never aliases an input's values."""
    if node.operands:
        return node
    loops = Loops()
    return loops.finish(loops.stored(node))


def runner_for(inputs: Sequence[Node], outputs: Sequence[Node]) -> Runner:
    return _runner(*program_of(inputs, fused(outputs)), outputs, current())


@lru_cache(maxsize=MOST_KERNELS_IN_MEMORY)
def _kernel(program: Program, options: Options) -> Runner:
    def source() -> Any:
        from sparsa.graph.printing import program_text
        from sparsa.graph.to_ir.steps import build

        debug.show(debug.Detail.GRAPH, "graph", lambda: program_text(program))
        return build(program)

    def describe(function: Any, plans: Any) -> str:
        from sparsa.graph.to_ir.explain import kernels_text

        return kernels_text(program, function, plans)

    is_long = any(isinstance(step.op, IndexNest) and set(step.sizes) - {None} for step in program.steps)
    (kernel,) = load_kernels(repr(program), source, options, is_long, describe).values()
    return kernel


def _runner(program: Program, constants: Arguments, outputs: Sequence[Node], options: Options) -> Runner:
    kernel = _kernel(program, options)
    finish = _finisher([program.kind(number) for number in program.outputs], outputs)
    if finish is None and not constants and widened(program) == program:
        return kernel

    @cache
    def wider() -> Runner | None:
        retry = widened(program)
        return None if retry == program else _runner(retry, constants, outputs, options)

    def run(*fields: object) -> Result:
        try:
            results = kernel(*fields, *constants) if constants else kernel(*fields)
        except WidthError:
            if (retry := wider()) is None:
                raise
            return retry(*fields)
        return results if finish is None else finish(results)

    return run


def _finisher(kinds: Sequence[Kind], outputs: Sequence[Node]) -> Callable[..., Result] | None:
    """What makes arrays of a kernel's results. None if the kernel's one result is the array."""
    if len(kinds) == 1 and kinds[0].encoding is None:
        return None if kinds[0].ndim else lambda scalar: scalar[()]
    if len(kinds) == 1 and not kinds[0].ndim:
        return lambda values: make_array(kinds[0], (values,))
    if len(kinds) == 1 and not (kind := kind_of(kinds[0].encoding, kinds[0].dtype, outputs[0].shape)).is_hypersparse:
        return _wrapper(kind, outputs[0].shape)
    has_fills = [node.fill is not None for node in outputs]

    def finish(results: Sequence[Any]) -> Result:
        arrays, fields, remaining = [], iter(results), iter(kinds)
        for has_fill in has_fills:
            kind = next(remaining)
            if kind.encoding is None:
                array = next(fields)
                arrays.append(array if kind.ndim else array[()])
                continue
            own = tuple(next(fields) for _ in range(kind.ndim + len(layout_of(kind.encoding).fields) + 1))
            fill = 0
            if has_fill:
                _, fill = next(remaining), next(fields)
            arrays.append(make_array(kind_of(kind.encoding, kind.dtype, own[: kind.ndim], len(own[-1])), own, fill))
        return arrays[0] if len(arrays) == 1 else arrays

    return finish


def _wrapper(kind: Kind, shape: tuple[int, ...]) -> Callable[..., Result]:
    """`make_array` for results whose kind does not depend on their entries."""
    signature, new, public = signature_of(kind, shape, False), object.__new__, SparseArray

    def wrap(fields: tuple[Any, ...]) -> SparseArray:
        array = new(public)
        array._kind = kind
        array._fields = fields
        array._signature = signature
        return array

    return wrap
