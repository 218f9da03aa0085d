"""The memref dialect, and the globals of ml_program."""

from sparsa.ir.definition import Effect, define
from sparsa.ir.ops.tensors import CAST_FORM, COLLAPSE_FORM, DIM_FORM, EXPAND, EXPAND_FORM, SLICE, SLICE_FORM

ACCESS = "#nontemporal?:bool #alignment?:i64"

_TRANSPOSE_FORM = "$in $permutation attr : type($in) to type($result)"
_GLOBAL_LOAD, _GLOBAL_LOAD_FORM = "#global:symbol -> result", "$global : type($result) attr"

OPS = [
    *define(
        "memref.alloc alloca",
        "dynamicSizes*=index symbolOperands*=index #alignment?:i64 -> memref:memref",
        "( $dynamicSizes ) {{ [ $symbolOperands ] }} attr : type($memref)",
        Effect.ALLOCATES,
    ),
    *define(
        "memref.realloc",
        "source:memref dynamicResultSize?=index #alignment?:i64 -> result:memref",
        "$source {{ ( $dynamicResultSize ) }} attr : type($source) to type($result)",
        Effect.ANY,
    ),
    *define("memref.alloca_scope", "-> results* {bodyRegion}", "arrow($results) $bodyRegion attr", Effect.OF_REGIONS),
    *define("memref.alloca_scope.return", "results*", "attr {{ $results : type($results) }}", Effect.TERMINATES),
    *define("memref.transpose", "in:memref!views #permutation:bare_map -> result:memref", _TRANSPOSE_FORM),
    *define("memref.dealloc", "memref:any_memref!frees", "$memref attr : type($memref)", Effect.ANY),
    *define(
        "memref.load",
        f"memref:memref!reads indices*=index {ACCESS} -> result=element(memref)",
        "$memref [ $indices ] attr : type($memref)",
        Effect.READS,
    ),
    *define(
        "memref.store",
        f"value=element(memref) memref:memref indices*=index {ACCESS}",
        "$value , $memref [ $indices ] attr : type($memref)",
        Effect.ANY,
    ),
    *define(
        "memref.atomic_rmw",
        "#kind:atomic value=element(memref) memref:memref indices*=index -> result=element(memref)",
        "$kind $value , $memref [ $indices ] attr : ( type($value) , type($memref) ) -> type($result)",
        Effect.ANY,
    ),
    *define(
        "memref.copy",
        "source:any_memref target:any_memref",
        "$source , $target attr : type($source) to type($target)",
        Effect.ANY,
    ),
    *define(
        "memref.prefetch",
        "memref:memref indices*=index #isWrite:access #localityHint:i32 #isDataCache:cache",
        "$memref [ $indices ] , $isWrite , locality < $localityHint > , $isDataCache attr : type($memref)",
        Effect.ANY,
    ),
    *define("memref.cast", "source:any_memref!views -> dest:any_memref", CAST_FORM),
    *define("memref.dim", "source:any_memref!measures index=index -> result=index", DIM_FORM),
    *define("memref.rank", "memref:any_memref!measures -> result=index", "$memref attr : type($memref)"),
    *define("memref.collapse_shape", "src:memref!views #reassociation:groups -> result:memref", COLLAPSE_FORM),
    *define("memref.expand_shape", f"src:memref!views {EXPAND} -> result:memref", EXPAND_FORM),
    *define(
        "memref.subview",
        f"source:memref!views {SLICE} -> result:memref",
        f"$source {SLICE_FORM} attr : type($source) to type($result)",
    ),
    *define(
        "memref.reinterpret_cast",
        f"source:any_memref!views {SLICE} -> result:memref",
        """$source to offset : mixed($offsets,$static_offsets) , sizes : mixed($sizes,$static_sizes) ,
        strides : mixed($strides,$static_strides) attr : type($source) to type($result)""",
    ),
    *define(
        "memref.reshape",
        "source:any_memref shape:memref -> result:any_memref",
        "$source ( $shape ) attr : functional",
        Effect.READS,
    ),
    *define(
        "memref.view",
        "source:memref!views byte_shift=index sizes*=index -> result:memref",
        "$source [ $byte_shift ] [ $sizes ] attr : type($source) to type($result)",
    ),
    *define(
        "memref.assume_alignment",
        "memref:memref #alignment:i32 -> result=memref",
        "$memref , $alignment attr : type($memref)",
    ),
    *define(
        "memref.extract_aligned_pointer_as_index",
        "source:any_memref -> aligned_pointer=index",
        "$source : type($source) -> type($aligned_pointer) attr",
    ),
    *define(
        "memref.extract_strided_metadata",
        "source:memref -> base_buffer:memref offset=index sizes*=index strides*=index",
        "$source : type($source) -> type(results) attr",
    ),
    *define(
        "memref.global",
        "#sym_name:string #sym_visibility?:string #type:any #initial_value?:any #constant?:unit #alignment?:i64",
        None,
        Effect.ANY,
    ),
    *define("memref.get_global", "#name:symbol -> result:memref", "$name : type($result) attr"),
    *define(
        "ml_program.global",
        "#sym_name:string #sym_visibility?:string #type:any #is_mutable?:unit #value?:constant",
        None,
        Effect.ANY,
    ),
    *define("ml_program.global_load", _GLOBAL_LOAD, _GLOBAL_LOAD_FORM, Effect.READS),
    *define("ml_program.global_load_const", _GLOBAL_LOAD, _GLOBAL_LOAD_FORM),
    *define(
        "ml_program.global_store", "#global:symbol value!reads", "$global = $value : type($value) attr", Effect.ANY
    ),
]
