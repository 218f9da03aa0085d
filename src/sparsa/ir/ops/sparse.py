"""The sparse_tensor dialect."""

from sparsa.ir.definition import Effect, define
from sparsa.ir.ops.tensors import CAST_FORM

_OF_TENSOR = "$tensor attr : type($tensor)"
_BUFFER_FORM = f"{_OF_TENSOR} to type($result)"
_SORT = "#algorithm:sparse_tensor.SparseTensorSortAlgorithm"
_FIELD = "specifier:specifier #specifierKind:sparse_tensor.kind #level?:index"
_FIELD_FORM = "$specifier $specifierKind {{ at $level }}"

OPS = [
    *define("sparse_tensor.new", "source -> dest:sparse", CAST_FORM, Effect.ALLOCATES),
    *define("sparse_tensor.convert", "source:tensor -> dest:tensor", CAST_FORM),
    *define("sparse_tensor.reinterpret_map", "source:sparse!views -> dest:sparse", CAST_FORM),
    *define(
        "sparse_tensor.assemble",
        "levels*:tensor!borrows values:tensor!borrows -> result:sparse",
        "( $levels ) , $values attr : ( type($levels) ) , type($values) to type($result)",
    ),
    *define(
        "sparse_tensor.disassemble",
        """tensor:sparse out_levels*:tensor!overwrites out_values:tensor!overwrites
        -> ret_levels*:tensor ret_values=out_values lvl_lens*:length val_len:length""",
        """$tensor attr : type($tensor) out_lvls ( $out_levels : type($out_levels) )
        out_vals ( $out_values : type($out_values) )
        -> ( type($ret_levels) ) , type($ret_values) , ( type($lvl_lens) ) , type($val_len)""",
    ),
    *define("sparse_tensor.positions coordinates", "tensor:sparse!reads #level:index -> result:memref", _BUFFER_FORM),
    *define("sparse_tensor.coordinates_buffer values", "tensor:sparse!reads -> result:memref", _BUFFER_FORM),
    *define("sparse_tensor.number_of_entries", "tensor:sparse!reads -> result=index", _OF_TENSOR),
    *define(
        "sparse_tensor.concatenate",
        "inputs*:tensor!reads #dimension:index -> result:tensor",
        "$inputs attr : type($inputs) to type($result)",
    ),
    *define(
        "sparse_tensor.slice.offset slice.stride",
        "slice:sparse #dim:index -> result=index",
        "$slice at $dim attr : type($slice)",
    ),
    *define(
        "sparse_tensor.storage_specifier.init",
        "source?:specifier -> result:specifier",
        "attr {{ with $source }} : {{ from type($source) to }} type($result)",
    ),
    *define(
        "sparse_tensor.storage_specifier.get", f"{_FIELD} -> result=index", f"{_FIELD_FORM} attr : type($specifier)"
    ),
    *define(
        "sparse_tensor.storage_specifier.set",
        f"{_FIELD} value=index -> result=specifier",
        f"{_FIELD_FORM} with $value attr : type($specifier)",
    ),
    *define(
        "sparse_tensor.lvl",
        "source:sparse!measures index=index -> result=index",
        "attr $source , $index : type($source)",
    ),
    *define(
        "sparse_tensor.crd_translate",
        "in_crds*=index #direction:sparse_tensor.CrdTransDirection #encoder:encoding -> out_crds*=index",
        "$direction [ $in_crds ] as $encoder attr : type($out_crds)",
    ),
    *define(
        "sparse_tensor.push_back",
        """curSize=index inBuffer:memref value=element(inBuffer) n?=index #inbounds?:unit
        -> outBuffer=inBuffer newSize=index""",
        """$inbounds $curSize , $inBuffer , $value {{ , $n }} attr
        : type($curSize) , type($inBuffer) , type($value) {{ , type($n) }}""",
        Effect.ANY,
    ),
    *define(
        "sparse_tensor.expand",
        "tensor:sparse -> values:memref filled:memref added:memref count=index",
        f"{_OF_TENSOR} to type($values) , type($filled) , type($added)",
        Effect.ALLOCATES,
    ),
    *define(
        "sparse_tensor.compress",
        "values:memref filled:memref added:memref count=index tensor:sparse!inserts lvlCoords*=index -> result=tensor",
        """$values , $filled , $added , $count into $tensor [ $lvlCoords ] attr
        : type($values) , type($filled) , type($added) , type($tensor)""",
        Effect.ANY,
    ),
    *define(
        "sparse_tensor.load",
        "tensor:sparse!views #hasInserts?:unit -> result=tensor",
        "$tensor $hasInserts attr : type($tensor)",
        Effect.READS,
    ),
    *define(
        "sparse_tensor.out",
        "tensor:sparse!reads dest",
        "$tensor , $dest attr : type($tensor) , type($dest)",
        Effect.ANY,
    ),
    *define("sparse_tensor.print", "tensor:sparse!reads", _OF_TENSOR, Effect.ANY),
    *define("sparse_tensor.has_runtime_library", "-> result=i1", "attr"),
    *define(
        "sparse_tensor.sort",
        f"n=index xy:memref ys*:memref #perm_map:map #ny?:index {_SORT}",
        "$algorithm $n , $xy {{ jointly $ys }} attr : type($xy) {{ jointly type($ys) }}",
        Effect.ANY,
    ),
    *define(
        "sparse_tensor.reorder_coo",
        f"input_coo:sparse!reorders {_SORT} -> result_coo:sparse",
        "$algorithm $input_coo attr : type($input_coo) to type($result_coo)",
    ),
    *define(
        "sparse_tensor.binary",
        "x y #left_identity?:unit #right_identity?:unit -> output {overlapRegion} {leftRegion} {rightRegion}",
        r"""$x , $y : attr type($x) , type($y) to type($output) \n overlap = $overlapRegion
        \n left = {{ $left_identity:identity || $leftRegion }}
        \n right = {{ $right_identity:identity || $rightRegion }}""",
        Effect.OF_REGIONS,
    ),
    *define(
        "sparse_tensor.unary",
        "x -> output {presentRegion} {absentRegion}",
        r"$x attr : type($x) to type($output) \n present = $presentRegion \n absent = $absentRegion",
        Effect.OF_REGIONS,
    ),
    *define(
        "sparse_tensor.reduce",
        "x=output y=output identity=output -> output {region}",
        "$x , $y , $identity attr : type($output) $region",
        Effect.OF_REGIONS,
    ),
    *define("sparse_tensor.select", "x -> output=x {region}", "$x attr : type($x) $region", Effect.OF_REGIONS),
    *define("sparse_tensor.yield", "results*", "{{ $results attr : type($results) || attr }}", Effect.TERMINATES),
    *define(
        "sparse_tensor.foreach",
        "tensor:tensor initArgs* #order?:map -> results* {region}",
        """in $tensor {{ init ( $initArgs ) }} attr : type($tensor) {{ , type($initArgs) }} {{ -> type($results) }}
        do $region""",
        Effect.OF_REGIONS,
    ),
    *define(
        "sparse_tensor.extract_iteration_space",
        "tensor:sparse parentIter?:iterator #loLvl:index #hiLvl:index -> extractedSpace:space",
        """$tensor {{ at $parentIter }} levels($loLvl,$hiLvl) attr : type($tensor) {{ , type($parentIter) }}
        -> type($extractedSpace)""",
    ),
    *define(
        "sparse_tensor.extract_value",
        "tensor:sparse iterator:iterator -> result=element(tensor)",
        "$tensor at $iterator attr : type($tensor) , type($iterator)",
    ),
    *define(
        "sparse_tensor.iterate",
        "iterSpace:space initArgs* #crdUsedLvls:i64 -> results* {region}",
        None,
        Effect.OF_REGIONS,
    ),
    *define(
        "sparse_tensor.coiterate",
        "iterSpaces*:space initArgs* #crdUsedLvls:i64 #cases:array -> results* {caseRegions*}",
        None,
        Effect.OF_REGIONS,
    ),
]
