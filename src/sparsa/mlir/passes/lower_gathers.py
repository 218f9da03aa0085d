"""Rewrites `tensor.gather` and `tensor.scatter` as loops that extract and insert."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from sparsa.compiler.passes.rewriting import rewrite, values_of
from sparsa.emit.iterate.walking import each_index
from sparsa.ir import types
from sparsa.ir.attributes import attribute
from sparsa.ir.builder import Builder
from sparsa.ir.generic import converted, empty, sizes_of
from sparsa.ir.value import Value


def lower_gathers(module: ModuleOp) -> None:
    """Rewrites both ops. Of two slices that are scattered to one place, the later stays."""
    rewrite(module, dict.fromkeys(("tensor.gather", "tensor.scatter"), _as_loops))


def _as_loops(b: Builder, op: Operation) -> Sequence[Value]:
    gathers, (source, *others, indices) = op.name == "tensor.gather", values_of(b, op.operands)
    dims = list(attribute(op, "gather_dims" if gathers else "scatter_dims").get_values())
    whole, part_type = (source, op.results[0].type) if gathers else (others[0], source.type)
    rows, whole_sizes = sizes_of(indices)[:-1], sizes_of(whole)
    keeps_ones = len(types.shape_of(part_type)) == len(rows) + len(whole_sizes)
    kept = [dim for dim in range(len(whole_sizes)) if keeps_ones or dim not in dims]
    sizes = [*rows, *(b.constant(1) if dim in dims else whole_sizes[dim] for dim in kept)]
    dense_part = types.tensor(source.element_type, types.shape_of(part_type))
    result = b.variable(empty(b, dense_part, sizes.__getitem__) if gathers else converted(whole, None))
    with each_index(sizes) as in_part:
        place = dict(zip(kept, in_part[len(rows) :]))
        for column, dim in enumerate(dims):
            row = [indices, *in_part[: len(rows)], b.constant(column)]
            place[dim] = b.value("tensor.extract", row, indices.element_type).to_index()
        in_whole = [place[dim] for dim in sorted(place)]
        element = b.value("tensor.extract", [source, *(in_whole if gathers else in_part)], source.element_type)
        result.set(b.value("tensor.insert", [element, result.get(), *(in_part if gathers else in_whole)], result.type))
    return [converted(result.get(), types.encoding_of(op.results[0].type))]
