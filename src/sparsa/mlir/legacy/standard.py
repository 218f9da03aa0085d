"""The old syntax of the other dialects."""

import math
from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.ir import Operation

from sparsa.ir import types
from sparsa.ir.attributes import reassociation_of, static_entries, text_of
from sparsa.ir.builder import Builder, static_list
from sparsa.ir.control_flow import segments
from sparsa.ir.definition import Definition
from sparsa.ir.enums import keyword, keyword_class
from sparsa.ir.generic import size_of
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.structured import cast, implied_region, projection
from sparsa.ir.value import Value
from sparsa.ir.verify.checks import rank, require
from sparsa.mlir.legacy.spellings import SPELLINGS, old_name, same, spelling


@spelling(
    "linalg.init_tensor", "sizes*=index #static:list -> result:tensor", "mixed($sizes,$static) attr : type($result)"
)
def _init_tensor(b: Builder, op: Operation, *sizes: Value) -> Sequence[Value]:
    require(tuple(static_entries(op, "static")) == types.shape_of(op.results[0].type), "needs its result's sizes")
    return same(b, op, "tensor.empty", sizes)


@spelling(
    "bufferization.to_memref",
    "tensor:any_tensor #read_only?:unit -> buffer:any_memref",
    "$tensor $read_only attr : type($buffer)",
)
def _to_memref(b: Builder, op: Operation, tensor: Value) -> Sequence[Value]:
    return same(b, op, "bufferization.to_buffer", [tensor], **op.properties)


@spelling("memref.tensor_store", "tensor=tensor(buffer) buffer:memref", "$tensor , $buffer attr : type($buffer)")
def _tensor_store(b: Builder, op: Operation, tensor: Value, buffer: Value) -> Sequence[Value]:
    return same(b, op, "bufferization.materialize_in_destination", [tensor, buffer], writable=b.unit)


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


_MATMULS = {
    "matmul_transpose_a": "km kn mn",
    "matmul_transpose_b": "mk nk mn",
    "matmul_unsigned": "mk kn mn",
    "batch_matmul_transpose_a": "bkm bkn bmn",
    "batch_matmul_transpose_b": "bmk bnk bmn",
}


@spelling(
    " ".join(f"linalg.{name}" for name in _MATMULS),
    "left:shaped right:shaped output:shaped #cast?:linalg.type_fn -> result?",
    """attr ins ( $left , $right : type($left) , type($right) ) outs ( $output : type($output) )
    {{ -> type($result) }}""",
)
def _matmul(b: Builder, op: Operation, *operands: Value) -> Sequence[Value]:
    """Today's ops take the subscripts and the cast as properties."""
    name = old_name(op).removeprefix("linalg.")
    today, loops = ("linalg.batch_matmul", "bmnk") if name.startswith("batch") else ("linalg.matmul", "mnk")
    maps = [projection(len(loops), [loops.index(x) for x in letters]) for letters in _MATMULS[name].split()]
    properties = {**op.properties, **segments(2, 1), "indexing_maps": ArrayAttr(map(AffineMapAttr, maps))}
    if name.endswith("unsigned"):
        properties["cast"] = keyword("linalg.type_fn", "cast_unsigned")
    product = b.op(today, operands, op.result_types, properties)
    product.add_region(implied_region(product))
    return b.results(product)


@spelling(
    "tensor.expand_shape memref.expand_shape",
    "src:shaped #reassociation:groups -> result:shaped",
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
    return same(b, op, old_name(op), [source, *sizes], **properties)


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
