"""Emits a planned kernel."""

from collections.abc import Sequence
from functools import partial

from sparsa.emit import estimates
from sparsa.emit.checks import check_sizes
from sparsa.emit.evaluation import Surroundings
from sparsa.emit.nest import Nest
from sparsa.emit.parallel.placing import build_by_placing
from sparsa.emit.parallel.private_buffers import build_by_appending, build_by_one_appender
from sparsa.emit.sinks.append import open_append
from sparsa.emit.sinks.block_rows import open_block_rows
from sparsa.emit.sinks.collect import open_collect
from sparsa.emit.sinks.expand import expand_privately, open_expand
from sparsa.emit.sinks.scatter import build_by_scattering
from sparsa.emit.sinks.store import build_in_place
from sparsa.emit.storage import Storage, product
from sparsa.formats.encoding import row_major
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.kernel.plan import Method, Plan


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
    if plan.output.place_source is not None:
        return build_by_placing(nest, inputs[plan.output.place_source])
    match plan.output.method:
        case Method.APPEND:
            return build_by_appending(nest, open_append)
        case Method.EXPAND:
            return _expand(nest)
        case Method.COLLECT:
            return _collect_or_expand(nest)
        case Method.SCATTER:
            return build_by_scattering(nest)
        case Method.DENSE | Method.SHARED:
            return build_in_place(nest, nest.evaluator.fresh() if initial is None else initial)


def _expand(nest: Nest) -> Storage:
    if nest.plan.threads is not None and nest.plan.threads.is_private:
        return build_by_one_appender(nest, partial(expand_privately, nest))
    return build_by_appending(nest, open_block_rows if nest.plan.output.cuts_blocks else open_expand)


def _collect_or_expand(nest: Nest) -> Storage:
    b, expands_from = nest.b, nest.plan.output.expands_from
    if expands_from is None:
        return build_by_appending(nest, open_collect)
    is_busy = estimates.points(nest) >= product(b, nest.level_sizes).to_float() * expands_from
    buffers = b.choose(is_busy, lambda: _expand(nest).buffers, lambda: build_by_appending(nest, open_collect).buffers)
    return Storage(nest.encoding, nest.sizes, tuple(buffers))


def _emit_flat(nest: Nest, flat: Plan, initial: Value | Storage | None, surroundings: Surroundings) -> Storage:
    b = nest.b
    (pattern,) = [storage for storage in nest.inputs if storage.sizes]
    count = pattern.entry_count()
    inputs = [Storage(row_major(1), (count,), (x.values,)) if x is pattern else x for x in nest.inputs]
    if nest.plan.output.method is not Method.SHARED:
        return emit_kernel(b, flat, inputs, nest.sizes, initial, surroundings)
    values = emit_kernel(b, flat, inputs, (count,), None, surroundings).values
    return Storage(nest.encoding, nest.sizes, (*map(b.share, pattern.buffers[:-1]), values))
