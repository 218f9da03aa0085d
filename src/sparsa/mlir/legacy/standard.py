"""The old syntax of the other dialects."""

import math
from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Operation

from sparsa.ir import types
from sparsa.ir.attributes import reassociation_of, static_entries, text_of
from sparsa.ir.builder import Builder, static_list
from sparsa.ir.control_flow import segments
from sparsa.ir.definition import Definition
from sparsa.ir.enums import keyword, keyword_class
from sparsa.ir.generic import size_of
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.structured import cast, implied_region
from sparsa.ir.value import Value
from sparsa.ir.verify.checks import rank, require
from sparsa.mlir.legacy.spellings import SPELLINGS, same, spelling


@spelling(
    "linalg.init_tensor", "sizes*=index #static:list -> result:tensor", "mixed($sizes,$static) attr : type($result)"
)
def _init_tensor(b: Builder, op: Operation, *sizes: Value) -> Sequence[Value]:
    require(tuple(static_entries(op, "static")) == types.shape_of(op.results[0].type), "needs its result's sizes")
    return same(b, op, "tensor.empty", sizes)


@spelling("bufferization.to_memref", "tensor:any_tensor -> buffer:any_memref", "$tensor attr : type($buffer)")
def _to_memref(b: Builder, op: Operation, tensor: Value) -> Sequence[Value]:
    return same(b, op, "bufferization.to_buffer", [tensor])


SPELLINGS["bufferization.to_tensor"] = [
    Definition(
        "bufferization.to_tensor",
        "buffer #restrict?:unit #writable?:unit -> result=tensor(buffer)",
        "$buffer $restrict $writable attr : type($buffer)",
    )
]
SPELLINGS["vector.extract"] = [
    Definition(
        "vector.extract",
        "source dynamic_position* #static_position:list -> result=part(source)",
        "$source mixed($dynamic_position,$static_position) attr : type($source)",
    )
]


@spelling("vector.splat splat", "input -> result:vector", "$input attr : type($result)")
def _splat(b: Builder, op: Operation, scalar: Value) -> Sequence[Value]:
    return same(b, op, "vector.broadcast", [scalar])


@spelling(
    "linalg.fill",
    "value output:shaped -> result?",
    "( $value , $output ) attr : type($value) , type($output) {{ -> type($result) }}",
)
def _fill(b: Builder, op: Operation, *operands: Value) -> Sequence[Value]:
    fill = b.op("linalg.fill", operands, op.result_types, segments(1, 1))
    fill.add_region(implied_region(fill))
    return b.results(fill)


@spelling(
    "tensor.expand_shape",
    "src:tensor #reassociation:groups -> result:tensor",
    "$src $reassociation attr : type($src) into type($result)",
)
def _expand_shape(b: Builder, op: Operation, source: Value) -> Sequence[Value]:
    """The sizes were implied, so a group had at most one that is dynamic."""
    shape, sizes = types.shape_of(op.results[0].type), []
    for dim, group in enumerate(reassociation_of(op)[: rank(source)]):
        extents = [extent for x, extent in enumerate(shape) if x in group]
        if None in extents:
            sizes.append(size_of(source, dim) // math.prod(extent or 1 for extent in extents))
    properties = {**op.properties, "static_output_shape": static_list(*shape)}
    return same(b, op, "tensor.expand_shape", [source, *sizes], **properties)


@spelling(
    "vector.extractelement",
    "vector:vector position?:integer -> result=element(vector)",
    "$vector [ {{ $position : type($position) }} ] attr : type($vector)",
)
def _extract_element(b: Builder, op: Operation, vector: Value, *position: Value) -> Sequence[Value]:
    lane = [cast(x, types.INDEX) for x in position]
    return same(b, op, "vector.extract", [vector, *lane], static_position=static_list(*[None] * len(lane)))


@spelling(
    "vector.insertelement",
    "value=element(vector) vector:vector position?:integer -> result=vector",
    "$value , $vector [ {{ $position : type($position) }} ] attr : type($vector)",
)
def _insert_element(b: Builder, op: Operation, value: Value, vector: Value, *position: Value) -> Sequence[Value]:
    lane = [cast(x, types.INDEX) for x in position]
    return same(b, op, "vector.insert", [value, vector, *lane], static_position=static_list(*[None] * len(lane)))


_REDUCTION = "vector:vector acc?=element(vector) #kind:{} -> dest=element(vector)"
_REDUCTION_FORM = ", $vector {{ , $acc }} attr : type($vector) into type($dest)"


@spelling("vector.reduction", _REDUCTION.format("string"), f"$kind {_REDUCTION_FORM}")
@spelling("vector.reduction", _REDUCTION.format("unit").replace("kind", "minf"), f"< $minf > {_REDUCTION_FORM}")
@spelling("vector.reduction", _REDUCTION.format("unit").replace("kind", "maxf"), f"< $maxf > {_REDUCTION_FORM}")
def _reduction(b: Builder, op: Operation, *operands: Value) -> Sequence[Value]:
    spelled = text_of(op, "kind") or next(iter(op.properties))
    kind = {"minf": "minimumf", "maxf": "maximumf"}.get(spelled, spelled)
    require(kind in keyword_class("vector.kind").choices, f"has the unknown kind {spelled!r}")
    return same(b, op, "vector.reduction", operands, kind=keyword("vector.kind", kind))


SPELLINGS["scf.reduce"] = [replace(DEFINITIONS["scf.reduce"], format="( $operands ) : type($operands) $reductions")]
