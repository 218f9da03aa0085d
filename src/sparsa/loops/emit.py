"""Emits a planned kernel."""

from __future__ import annotations

from collections.abc import Sequence

from sparsa.dialects import types
from sparsa.dialects.builder import Builder
from sparsa.dialects.value import Value
from sparsa.formats.encoding import row_major
from sparsa.loops import estimates
from sparsa.loops.checks import check_sizes
from sparsa.loops.evaluation import Surroundings
from sparsa.loops.joining import OpenSink, build_by_appending
from sparsa.loops.nest import Nest
from sparsa.loops.placing import build_by_placing
from sparsa.loops.schedule import Method, Plan
from sparsa.loops.sinks.append import open_append
from sparsa.loops.sinks.collect import open_collect
from sparsa.loops.sinks.expand import open_expand
from sparsa.loops.sinks.scatter import build_by_scattering
from sparsa.loops.sinks.store import build_in_place
from sparsa.loops.storage import Storage, buffer_types, product

_APPENDING: dict[Method, OpenSink] = {
    Method.APPEND: open_append,
    Method.EXPAND: open_expand,
    Method.SORT: open_collect,
}


def emit_kernel(
    b: Builder,
    plan: Plan,
    inputs: Sequence[Storage],
    sizes: Sequence[Value],
    initial: Value | Storage | None,
    surroundings: Surroundings,
) -> Storage:
    """Borrows `inputs` and gives a result of these sizes, which the caller owns.

    A dense result starts from `initial`: one value for all entries, or a tensor that it overwrites.
    """
    nest = Nest(b, plan, inputs, sizes, surroundings)
    check_sizes(nest)
    if plan.flat is not None:
        return _emit_flat(nest, plan.flat, initial, surroundings)
    method = plan.output.method
    if plan.output.expands_from is not None:
        return _sort_or_expand(nest, plan.output.expands_from)
    if plan.output.place_source is not None:
        return build_by_placing(nest, inputs[plan.output.place_source])
    if method in _APPENDING:
        return build_by_appending(nest, _APPENDING[method])
    if method is Method.SCATTER:
        return build_by_scattering(nest)
    return build_in_place(nest, nest.evaluator.fresh() if initial is None else initial)


def _sort_or_expand(nest: Nest, expands_from: float) -> Storage:
    b, element = nest.b, nest.kernel.output.element
    buffers = [b.variable(b.alloc(types.element_of(type), 0)) for type in buffer_types(nest.encoding, element)]
    b.dealloc(*(buffer.get() for buffer in buffers))

    def build(open_sink: OpenSink) -> None:
        for variable, buffer in zip(buffers, build_by_appending(nest, open_sink).buffers):
            variable.set(buffer)

    is_busy = estimates.points(nest) >= product(b, nest.level_sizes).to_float() * expands_from
    b.branch(is_busy, lambda: build(open_expand), lambda: build(open_collect))
    return Storage(nest.encoding, nest.sizes, tuple(buffer.get() for buffer in buffers))


def _emit_flat(nest: Nest, flat: Plan, initial: Value | Storage | None, surroundings: Surroundings) -> Storage:
    b = nest.b
    (pattern,) = [storage for storage in nest.inputs if storage.sizes]
    count = pattern.entry_count()
    inputs = [Storage(row_major(1), (count,), (x.values,)) if x is pattern else x for x in nest.inputs]
    if nest.plan.output.method is not Method.SHARED:
        return emit_kernel(b, flat, inputs, nest.sizes, initial, surroundings)
    values = emit_kernel(b, flat, inputs, (count,), None, surroundings).values
    return Storage(nest.encoding, nest.sizes, (*map(b.share, pattern.buffers[:-1]), values))
