"""The arith, math, complex, index and ub dialects, and the llvm ops that storage specifiers become."""

from sparsa.ir.definition import Definition, define
from sparsa.ir.scalar_table import SCALAR_OPS

_ONE, _TWO, _THREE = "a=result", "lhs=result rhs=result", "a=result b=result c=result"
_FAST, _FAST_FORM = "#fastmath:fastmath", "{{ fastmath $fastmath }} attr"
_WRAP, _WRAP_FORM = "#overflowFlags:overflow", "{{ overflow $overflowFlags }} attr"
_RESULT, _CAST = ": type($result)", ": type($in) to type($out)"

_FORMS: dict[str, tuple[str, str | None]] = {
    "constant": ("#value:constant -> result", None),
    "select": ("condition:flags true_value=result!views false_value=result!views -> result", None),
    "bits": ("in -> out", f"$in attr {_CAST}"),
    # Floats
    "float1": (f"{_ONE} {_FAST} -> result:floats", f"$a {_FAST_FORM} {_RESULT}"),
    "float2": (f"{_TWO} {_FAST} -> result:floats", f"$lhs , $rhs {_FAST_FORM} {_RESULT}"),
    "float3": (f"{_THREE} {_FAST} -> result:floats", f"$a , $b , $c {_FAST_FORM} {_RESULT}"),
    "float_test": (f"a:floats {_FAST} -> result=flags(a)", f"$a {_FAST_FORM} : type($a)"),
    "clamp": (f"{_THREE} {_FAST} -> result:floats", f"$a to [ $b , $c ] {_FAST_FORM} {_RESULT}"),
    "sincos": (f"a:floats {_FAST} -> sin=a cos=a", f"$a {_FAST_FORM} : type($a)"),
    "fpowi": (f"lhs:floats rhs:integers {_FAST} -> result=lhs", f"$lhs , $rhs {_FAST_FORM} : type($lhs) , type($rhs)"),
    "cmpf": (
        f"#predicate:cmpf lhs:floats rhs=lhs {_FAST} -> result=flags(lhs)",
        f"$predicate , $lhs , $rhs {_FAST_FORM} : type($lhs)",
    ),
    # Integers
    "int1": (f"{_ONE} -> result:integers", f"$a attr {_RESULT}"),
    "int2": (f"{_TWO} -> result:integers", f"$lhs , $rhs attr {_RESULT}"),
    "wrapping2": (f"{_TWO} {_WRAP} -> result:integers", f"$lhs , $rhs {_WRAP_FORM} {_RESULT}"),
    "exact2": (f"{_TWO} #isExact?:unit -> result:integers", f"$lhs , $rhs $isExact:exact attr {_RESULT}"),
    "carry": ("lhs=sum rhs=sum -> sum:integers overflow=flags(sum)", "$lhs , $rhs attr : type($sum) , type($overflow)"),
    "wide": ("lhs=low rhs=low -> low:integers high=low", "$lhs , $rhs attr : type($low)"),
    "cmpi": ("#predicate:cmpi lhs:integers rhs=lhs -> result=flags(lhs)", "$predicate , $lhs , $rhs attr : type($lhs)"),
    # Casts
    "int_int": ("in:integers -> out:integers", f"$in attr {_CAST}"),
    "int_float": ("in:integers -> out:floats", f"$in attr {_CAST}"),
    "float_int": ("in:floats -> out:integers", f"$in attr {_CAST}"),
    "float_float": ("in:floats #fastmath?:fastmath -> out:floats", f"$in {_FAST_FORM} {_CAST}"),
    "trunci": (f"in:integers {_WRAP} -> out:integers", f"$in {_WRAP_FORM} {_CAST}"),
    # Complex numbers
    "pair": ("#value:array -> result:complex", f"$value attr {_RESULT}"),
    "create": (
        "real=element(result) imaginary=element(result) -> result:complex",
        f"$real , $imaginary attr {_RESULT}",
    ),
    "complex1": (f"{_ONE} {_FAST} -> result:complex", f"$a {_FAST_FORM} {_RESULT}"),
    "complex2": (f"{_TWO} {_FAST} -> result:complex", f"$lhs , $rhs {_FAST_FORM} {_RESULT}"),
    "complex_real": (f"a:complex {_FAST} -> result=element(a)", f"$a {_FAST_FORM} : type($a)"),
    "complex_test": ("lhs:complex rhs=lhs -> result=i1", "$lhs , $rhs attr : type($lhs)"),
    "powi": (
        "lhs:complex rhs:integer #fastmath?:fastmath -> result=lhs",
        f"$lhs , $rhs {_FAST_FORM} : type($lhs) , type($rhs)",
    ),
}
"""The signature and the syntax of each form that `scalar_table` names."""

OPS = [
    *(Definition(row.name, *_FORMS[row.form]) for row in SCALAR_OPS.values()),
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
