"""The vector dialect."""

from sparsa.ir.definition import Effect, define
from sparsa.ir.ops.memory import ACCESS

_PLACE, _MASKED = "base:memref indices*=index", "mask:flags #alignment?:i64"
_TRANSFER = "mask?:flags #permutation_map:map #in_bounds:array"
_CAST_FORM = "$source attr : type($source) to type($result)"
_KIND = "#kind:vector.kind=add"
_POSITION = "dynamic_position*=index #static_position:list"

OPS = [
    *define("vector.vscale", "-> result=index", "attr"),
    *define("vector.step", "-> result:vector", "attr : type($result)"),
    *define("vector.bitcast shape_cast", "source:vector -> result:vector", _CAST_FORM),
    *define("vector.broadcast", "source -> result:vector", _CAST_FORM),
    *define("vector.create_mask", "operands*=index -> result:vector", "$operands attr : type($result)"),
    *define("vector.constant_mask", "#mask_dim_sizes:list -> result:vector", "$mask_dim_sizes attr : type($result)"),
    *define("vector.from_elements", "elements*=element(dest) -> dest:vector", "$elements attr : type($dest)"),
    *define("vector.fma", "lhs:vector rhs=lhs acc=lhs -> result=lhs", "$lhs , $rhs , $acc attr : type($lhs)"),
    *define(
        "vector.extract",
        f"source:vector {_POSITION} -> result",
        "$source mixed($dynamic_position,$static_position) attr : type($result) from type($source)",
    ),
    *define(
        "vector.insert",
        f"valueToStore dest:vector {_POSITION} -> result=dest",
        "$valueToStore , $dest mixed($dynamic_position,$static_position) attr : type($valueToStore) into type($dest)",
    ),
    *define(
        "vector.extract_strided_slice",
        "source:vector #offsets:integers #sizes:integers #strides:integers -> result:vector",
        _CAST_FORM,
    ),
    *define(
        "vector.insert_strided_slice",
        "valueToStore:vector dest:vector #offsets:integers #strides:integers -> result=dest",
        "$valueToStore , $dest attr : type($valueToStore) into type($dest)",
    ),
    *define("vector.to_elements", "source:vector -> elements*=element(source)"),
    *define(
        "vector.interleave", "lhs:vector rhs=lhs -> result:vector", "$lhs , $rhs attr : type($lhs) -> type($result)"
    ),
    *define(
        "vector.deinterleave",
        "source:vector -> res1:vector res2=res1",
        "$source attr : type($source) -> type($res1)",
    ),
    *define(
        "vector.contract", f"lhs:vector rhs:vector acc #indexing_maps:maps #iterator_types:array {_KIND} -> result=acc"
    ),
    *define("vector.outerproduct", f"lhs:vector rhs acc?=result {_KIND} -> result:vector"),
    *define("vector.mask", "mask:vector passthru? -> results* {maskRegion}", None, Effect.OF_REGIONS),
    *define("vector.yield", "operands*", "attr {{ $operands : type($operands) }}", Effect.TERMINATES),
    *define(
        "vector.shuffle",
        "v1:vector v2:vector #mask:list -> result=shuffled(v1)",
        "$v1 , $v2 $mask attr : type($v1) , type($v2)",
    ),
    *define(
        "vector.transpose",
        "vector:vector #permutation:list -> result:vector",
        "$vector , $permutation attr : type($vector) to type($result)",
    ),
    *define(
        "vector.reduction",
        "#kind:vector.kind vector:vector acc?=element(vector) #fastmath:fastmath -> dest=element(vector)",
        "$kind , $vector {{ , $acc }} {{ fastmath $fastmath }} attr : type($vector) into type($dest)",
    ),
    *define(
        "vector.multi_reduction",
        "#kind:vector.kind source:vector acc=dest #reduction_dims:list -> dest",
        "$kind , $source , $acc attr $reduction_dims : type($source) to type($dest)",
    ),
    *define(
        "vector.load",
        f"base:memref!reads indices*=index {ACCESS} -> result:vector",
        "$base [ $indices ] attr : type($base) , type($result)",
        Effect.READS,
    ),
    *define(
        "vector.store",
        f"valueToStore:vector {_PLACE} {ACCESS}",
        "$valueToStore , $base [ $indices ] attr : type($base) , type($valueToStore)",
        Effect.ANY,
    ),
    *define(
        "vector.maskedload expandload",
        f"{_PLACE} {_MASKED} pass_thru=result -> result:vector",
        """$base [ $indices ] , $mask , $pass_thru attr
        : type($base) , type($mask) , type($pass_thru) into type($result)""",
        Effect.READS,
    ),
    *define(
        "vector.maskedstore compressstore",
        f"{_PLACE} {_MASKED} valueToStore:vector",
        "$base [ $indices ] , $mask , $valueToStore attr : type($base) , type($mask) , type($valueToStore)",
        Effect.ANY,
    ),
    *define(
        "vector.gather",
        f"base:shaped offsets*=index indices:vector {_MASKED} pass_thru=result -> result:vector",
        """$base [ $offsets ] [ $indices ] , $mask , $pass_thru attr
        : type($base) , type($indices) , type($mask) , type($pass_thru) into type($result)""",
        Effect.READS,
    ),
    *define(
        "vector.scatter",
        f"base:memref offsets*=index indices:vector {_MASKED} valueToStore:vector",
        """$base [ $offsets ] [ $indices ] , $mask , $valueToStore attr
        : type($base) , type($indices) , type($mask) , type($valueToStore)""",
        Effect.ANY,
    ),
    *define(
        "vector.transfer_read",
        f"base:shaped!reads indices*=index padding=element(base) {_TRANSFER} -> vector:vector",
        None,
        Effect.READS,
    ),
    *define(
        "vector.transfer_write",
        f"valueToStore:vector base:shaped!inserts indices*=index {_TRANSFER} -> result?=base",
        None,
        Effect.ANY,
    ),
    *define(
        "vector.print",
        "source?:printable #punctuation:vector.punctuation=newline #stringLiteral?:string",
        "{{ $source : type($source) }} {{ str $stringLiteral }} {{ punctuation $punctuation }} attr",
        Effect.ANY,
    ),
]
