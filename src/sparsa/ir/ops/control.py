"""The builtin, func, scf, cf and affine dialects."""

from sparsa.ir.definition import Effect, define

_NESTS, _ENDS = Effect.OF_REGIONS, Effect.TERMINATES

OPS = [
    *define("builtin.module", "#sym_name?:string -> {body}", None, Effect.ANY),
    *define(
        "builtin.unrealized_conversion_cast",
        "inputs* -> outputs*",
        "{{ $inputs : type($inputs) }} to type($outputs) attr",
    ),
    *define(
        "func.func",
        """#sym_name:string #function_type:function #sym_visibility?:string #arg_attrs?:array #res_attrs?:array
        #no_inline?:unit -> {body}""",
        None,
        Effect.ANY,
    ),
    *define(
        "func.call",
        "#callee:symbol operands* #no_inline?:unit -> results*",
        "$callee ( $operands ) attr : functional",
        Effect.ANY,
    ),
    *define("func.return", "operands*", "attr {{ $operands : type($operands) }}", _ENDS),
    *define("scf.yield", "results*", "attr {{ $results : type($results) }}", _ENDS),
    *define("scf.condition", "condition=i1 args*", "( $condition ) attr {{ $args : type($args) }}", _ENDS),
    *define(
        "scf.for",
        "lowerBound:integer upperBound=lowerBound step=lowerBound initArgs* #unsignedCmp?:unit -> results* {region}",
        None,
        _NESTS,
    ),
    *define("scf.if", "condition=i1 -> results* {thenRegion} {elseRegion}", None, _NESTS),
    *define("scf.while", "inits* -> results* {before} {after}", None, Effect.ANY),
    *define(
        "scf.parallel", "lowerBound*=index upperBound*=index step*=index initVals* -> results* {region}", None, _NESTS
    ),
    *define(
        "scf.reduce", "operands* -> {reductions*}", "{{ ( $operands : type($operands) ) }} $reductions attr", _ENDS
    ),
    *define("scf.reduce.return", "result", "$result attr : type($result)", _ENDS),
    *define(
        "scf.execute_region", "#no_inline?:unit -> results* {region}", "arrow($results) $no_inline $region attr", _NESTS
    ),
    *define("scf.index_switch", "arg=index #cases:list -> results* {defaultRegion} {caseRegions*}", None, _NESTS),
    *define(
        "scf.forall",
        """dynamicLowerBound*=index dynamicUpperBound*=index dynamicStep*=index outputs*:tensor
        #staticLowerBound:list #staticUpperBound:list #staticStep:list -> results* {region}""",
        None,
        Effect.ANY,
    ),
    *define("scf.forall.in_parallel", "-> {region}", None, _ENDS),
    *define("cf.assert", "arg=i1 #msg:string", "$arg , $msg attr", Effect.ANY),
    *define("cf.br", "destOperands* -> ^dest", "$dest {{ ( $destOperands : type($destOperands) ) }} attr", _ENDS),
    *define(
        "cf.cond_br",
        "condition=i1 trueDestOperands* falseDestOperands* -> ^trueDest ^falseDest",
        """$condition , $trueDest {{ ( $trueDestOperands : type($trueDestOperands) ) }} ,
        $falseDest {{ ( $falseDestOperands : type($falseDestOperands) ) }} attr""",
        _ENDS,
    ),
    *define(
        "cf.switch",
        """flag:integer defaultOperands* caseOperands* #case_values?:typed #case_operand_segments:list
        -> ^defaultDestination ^caseDestinations*""",
        None,
        _ENDS,
    ),
    *define("affine.apply min max", "#map:map operands*=index -> result=index"),
    *define("affine.load", "memref:memref indices*=index #map:map -> result=element(memref)", None, Effect.READS),
    *define("affine.store", "value=element(memref) memref:memref indices*=index #map:map", None, Effect.ANY),
    *define(
        "affine.for",
        """lowerBoundOperands*=index upperBoundOperands*=index inits* #lowerBoundMap:map #upperBoundMap:map
        #step:index -> results* {region}""",
        None,
        _NESTS,
    ),
    *define(
        "affine.parallel",
        """mapOperands*=index #reductions:integers #lowerBoundsMap:map #lowerBoundsGroups:typed #upperBoundsMap:map
        #upperBoundsGroups:typed #steps:integers -> results* {region}""",
        None,
        _NESTS,
    ),
    *define(
        "affine.delinearize_index",
        "linear_index=index dynamic_basis*=index #static_basis:list -> multi_index*=index",
        "$linear_index into basis($dynamic_basis,$static_basis) attr : type($multi_index)",
    ),
    *define(
        "affine.linearize_index",
        "multi_index*=index dynamic_basis*=index #static_basis:list #disjoint?:unit -> linear_index=index",
        "$disjoint [ $multi_index ] by basis($dynamic_basis,$static_basis) attr : type($linear_index)",
    ),
    *define("affine.if", "operands*=index #condition:set -> results* {thenRegion} {elseRegion}", None, _NESTS),
    *define("affine.yield", "operands*", "attr {{ $operands : type($operands) }}", _ENDS),
]
