"""The tensor and bufferization dialects."""

from sparsa.ir.definition import Effect, define

SLICE = "offsets*=index sizes*=index strides*=index #static_offsets:list #static_sizes:list #static_strides:list"
SLICE_FORM = "mixed($offsets,$static_offsets) mixed($sizes,$static_sizes) mixed($strides,$static_strides)"
COLLAPSE_FORM = "$src $reassociation attr : type($src) into type($result)"
EXPAND = "#reassociation:groups output_shape*=index #static_output_shape:list"
EXPAND_FORM = COLLAPSE_FORM.replace("attr", "output_shape mixed($output_shape,$static_output_shape) attr")
CAST_FORM = "$source attr : type($source) to type($dest)"
DIM_FORM = "attr $source , $index : type($source)"

_INSERT_FORM = f"$source into $dest {SLICE_FORM} attr : type($source) into type($dest)"

OPS = [
    *define("tensor.cast", "source:any_tensor!views -> dest:any_tensor", CAST_FORM),
    *define("tensor.bitcast", "source:any_tensor -> dest:any_tensor", CAST_FORM),
    *define("tensor.collapse_shape", "src:tensor!views #reassociation:groups -> result:tensor", COLLAPSE_FORM),
    *define("tensor.expand_shape", f"src:tensor!views {EXPAND} -> result:tensor", EXPAND_FORM),
    *define("tensor.concat", "#dim:i64 inputs*:tensor -> result:tensor", "dim ( $dim ) $inputs attr : functional"),
    *define("tensor.dim", "source:any_tensor!measures index=index -> result=index", DIM_FORM),
    *define("tensor.rank", "tensor:any_tensor!measures -> result=index", "$tensor attr : type($tensor)"),
    *define("tensor.empty", "dynamicSizes*=index -> result:tensor", "( $dynamicSizes ) attr : type($result)"),
    *define(
        "tensor.extract",
        "tensor:tensor!reads indices*=index -> result=element(tensor)",
        "$tensor [ $indices ] attr : type($tensor)",
    ),
    *define(
        "tensor.insert",
        "scalar=element(dest) dest:tensor!inserts indices*=index -> result=dest",
        "$scalar into $dest [ $indices ] attr : type($dest)",
    ),
    *define(
        "tensor.extract_slice",
        f"source:tensor!views {SLICE} -> result:tensor",
        f"$source {SLICE_FORM} attr : type($source) to type($result)",
    ),
    *define("tensor.insert_slice", f"source:tensor dest:tensor!inserts {SLICE} -> result=dest", _INSERT_FORM),
    *define("tensor.parallel_insert_slice", f"source:tensor dest:tensor {SLICE}", _INSERT_FORM, Effect.ANY),
    *define(
        "tensor.gather",
        "source:tensor indices:tensor #gather_dims:list #unique?:unit -> result:tensor",
        "$source [ $indices ] gather_dims ( $gather_dims ) $unique attr : functional",
    ),
    *define(
        "tensor.scatter",
        "source:tensor dest:tensor indices:tensor #scatter_dims:list #unique?:unit -> result=dest",
        "$source into $dest [ $indices ] scatter_dims ( $scatter_dims ) $unique attr : functional",
    ),
    *define("tensor.from_elements", "elements*=element(result) -> result:tensor", "$elements attr : type($result)"),
    *define(
        "tensor.generate",
        "dynamicExtents*=index -> result:tensor {body}",
        "$dynamicExtents $body attr : type($result)",
        Effect.OF_REGIONS,
    ),
    *define(
        "tensor.pad",
        """source:tensor!reads low*=index high*=index #static_low:list #static_high:list #nofold?:unit
        -> result:tensor {region}""",
        """$source $nofold low mixed($low,$static_low) high mixed($high,$static_high) $region attr
        : type($source) to type($result)""",
        Effect.OF_REGIONS,
    ),
    *define(
        "tensor.reshape",
        "source:any_tensor!borrows shape:tensor!borrows -> result:any_tensor",
        "$source ( $shape ) attr : functional",
    ),
    *define(
        "tensor.splat",
        "input=element(aggregate) dynamicSizes*=index -> aggregate:tensor",
        "$input {{ [ $dynamicSizes ] }} attr : type($aggregate)",
    ),
    *define("tensor.yield", "value", "$value attr : type($value)", Effect.TERMINATES),
    *define(
        "bufferization.alloc_tensor",
        "dynamic_sizes*=index copy?=result size_hint?=index #memory_space?:any -> result:tensor",
        "( $dynamic_sizes ) {{ copy ( $copy ) }} {{ size_hint = $size_hint }} attr : type($result)",
        Effect.ALLOCATES,
    ),
    *define("bufferization.dealloc_tensor", "tensor:any_tensor!frees", "$tensor attr : type($tensor)", Effect.ANY),
    *define(
        "bufferization.clone",
        "input:any_memref -> output:any_memref",
        "$input attr : type($input) to type($output)",
        Effect.ANY,
    ),
    *define(
        "bufferization.materialize_in_destination",
        "source:any_tensor dest!overwrites #restrict?:unit #writable?:unit -> result?=dest",
        "$source in $restrict $writable $dest attr : functional",
        Effect.ANY,
    ),
    *define(
        "bufferization.to_buffer",
        "tensor:any_tensor #read_only?:unit -> buffer:any_memref",
        "$tensor $read_only attr : type($tensor) to type($buffer)",
        Effect.READS,
    ),
    *define(
        "bufferization.to_tensor",
        "buffer:any_memref #restrict?:unit #writable?:unit -> result:any_tensor",
        "$buffer $restrict $writable attr : type($buffer) to type($result)",
        Effect.READS,
    ),
]
