"""The arith, math, complex, index and ub dialects, and the llvm ops that storage specifiers become."""

from sparsa.dialects.definition import define

_ONE, _TWO, _THREE = "a=result", "lhs=result rhs=result", "a=result b=result c=result"
_FAST, _FAST_FORM = "#fastmath:fastmath", "{{ fastmath $fastmath }} attr"
_WRAP, _WRAP_FORM = "#overflowFlags:overflow", "{{ overflow $overflowFlags }} attr"
_RESULT, _CAST = ": type($result)", ": type($in) to type($out)"

OPS = [
    *define("arith.constant", "#value:typed -> result"),
    *define(
        "arith.addf subf mulf divf remf maximumf minimumf maxnumf minnumf",
        f"{_TWO} {_FAST} -> result:floats",
        f"$lhs , $rhs {_FAST_FORM} {_RESULT}",
    ),
    *define("arith.negf", f"{_ONE} {_FAST} -> result:floats", f"$a {_FAST_FORM} {_RESULT}"),
    *define("arith.addi subi muli shli", f"{_TWO} {_WRAP} -> result:integers", f"$lhs , $rhs {_WRAP_FORM} {_RESULT}"),
    *define(
        "arith.divsi divui shrsi shrui",
        f"{_TWO} #isExact?:unit -> result:integers",
        f"$lhs , $rhs $isExact:exact attr {_RESULT}",
    ),
    *define(
        "arith.andi ori xori ceildivsi ceildivui floordivsi remsi remui maxsi maxui minsi minui",
        f"{_TWO} -> result:integers",
        f"$lhs , $rhs attr {_RESULT}",
    ),
    *define(
        "arith.addui_extended",
        "lhs=sum rhs=sum -> sum:integers overflow=flags(sum)",
        "$lhs , $rhs attr : type($sum) , type($overflow)",
    ),
    *define(
        "arith.mulsi_extended mului_extended",
        "lhs=low rhs=low -> low:integers high=low",
        "$lhs , $rhs attr : type($low)",
    ),
    *define(
        "arith.cmpi",
        "#predicate:cmpi lhs:integers rhs=lhs -> result=flags(lhs)",
        "$predicate , $lhs , $rhs attr : type($lhs)",
    ),
    *define(
        "arith.cmpf",
        f"#predicate:cmpf lhs:floats rhs=lhs {_FAST} -> result=flags(lhs)",
        f"$predicate , $lhs , $rhs {_FAST_FORM} : type($lhs)",
    ),
    *define("arith.select", "condition:flags true_value=result false_value=result -> result"),
    *define("arith.extsi extui index_cast index_castui", "in:integers -> out:integers", f"$in attr {_CAST}"),
    *define("arith.trunci", f"in:integers {_WRAP} -> out:integers", f"$in {_WRAP_FORM} {_CAST}"),
    *define("arith.extf", "in:floats #fastmath?:fastmath -> out:floats", f"$in {_FAST_FORM} {_CAST}"),
    *define("arith.truncf", "in:floats #fastmath?:fastmath -> out:floats", f"$in {_FAST_FORM} {_CAST}"),
    *define("arith.sitofp uitofp", "in:integers -> out:floats", f"$in attr {_CAST}"),
    *define("arith.fptosi fptoui", "in:floats -> out:integers", f"$in attr {_CAST}"),
    *define("arith.bitcast", "in -> out", f"$in attr {_CAST}"),
    *define(
        """math.absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor
        log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc""",
        f"{_ONE} {_FAST} -> result:floats",
        f"$a {_FAST_FORM} {_RESULT}",
    ),
    *define("math.atan2 copysign powf", f"{_TWO} {_FAST} -> result:floats", f"$lhs , $rhs {_FAST_FORM} {_RESULT}"),
    *define("math.fma", f"{_THREE} {_FAST} -> result:floats", f"$a , $b , $c {_FAST_FORM} {_RESULT}"),
    *define("math.clampf", f"{_THREE} {_FAST} -> result:floats", f"$a to [ $b , $c ] {_FAST_FORM} {_RESULT}"),
    *define("math.absi ctlz cttz ctpop", f"{_ONE} -> result:integers", f"$a attr {_RESULT}"),
    *define("math.ipowi", f"{_TWO} -> result:integers", f"$lhs , $rhs attr {_RESULT}"),
    *define(
        "math.fpowi",
        f"lhs:floats rhs:integers {_FAST} -> result=lhs",
        f"$lhs , $rhs {_FAST_FORM} : type($lhs) , type($rhs)",
    ),
    *define(
        "math.isfinite isinf isnan isnormal", f"a:floats {_FAST} -> result=flags(a)", f"$a {_FAST_FORM} : type($a)"
    ),
    *define("math.sincos", f"a:floats {_FAST} -> sin=a cos=a", f"$a {_FAST_FORM} : type($a)"),
    *define("complex.constant", "#value:array -> result:complex", f"$value attr {_RESULT}"),
    *define(
        "complex.create",
        "real=element(result) imaginary=element(result) -> result:complex",
        f"$real , $imaginary attr {_RESULT}",
    ),
    *define(
        "complex.add sub mul div pow atan2", f"{_TWO} {_FAST} -> result:complex", f"$lhs , $rhs {_FAST_FORM} {_RESULT}"
    ),
    *define(
        "complex.conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tan tanh",
        f"{_ONE} {_FAST} -> result:complex",
        f"$a {_FAST_FORM} {_RESULT}",
    ),
    *define("complex.abs angle im re", f"a:complex {_FAST} -> result=element(a)", f"$a {_FAST_FORM} : type($a)"),
    *define("complex.eq neq", "lhs:complex rhs=lhs -> result=i1", "$lhs , $rhs attr : type($lhs)"),
    *define(
        "complex.powi",
        "lhs:complex rhs:integer #fastmath?:fastmath -> result=lhs",
        f"$lhs , $rhs {_FAST_FORM} : type($lhs) , type($rhs)",
    ),
    *define("complex.bitcast", "in -> out", f"$in attr {_CAST}"),
    *define(
        """index.add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu
        shl shrs shru and or xor""",
        "lhs=index rhs=index -> result=index",
        "$lhs , $rhs attr",
    ),
    *define("index.casts castu", "in:integer -> out:integer", f"$in attr {_CAST}"),
    *define("index.cmp", "#pred:index.cmp_predicate lhs=index rhs=index -> result=i1", "$pred ( $lhs , $rhs ) attr"),
    *define("index.constant", "#value:index -> result=index", "attr $value"),
    *define("index.bool.constant", "#value:bool -> result=i1", "attr $value"),
    *define("index.sizeof", "-> result=index", "attr"),
    *define("llvm.mlir.poison mlir.undef mlir.zero", "-> result", f"attr {_RESULT}"),
    *define(
        "llvm.insertvalue",
        "container value #position:list -> result=container",
        "$value , $container $position attr : type($container)",
    ),
    *define(
        "llvm.extractvalue", "container #position:list -> result=i64", "$container $position attr : type($container)"
    ),
    *define("ub.poison", "#value?:ub.poison -> result", f"attr {_RESULT}"),
]
