"""The ops of arith, math and complex: one row an op, which every layer reads. Imports no xDSL.

| Column | Meaning |
|---|---|
| Form | Its operands, results and syntax; see `ops.scalars` |
| Rule | Where its result is present; see `Rule` |
| Identity | Only an associative op has one, and may then have its reductions split |
| Lowering | `template:argument`; see the backend's `lowers_template`. An op without one has a function there |
| Ufuncs | The NumPy ufuncs that it is, each with the kinds of dtype for which it is |
"""

import math
from enum import Enum
from functools import cache
from typing import NamedTuple

import numpy as np


class Rule(Enum):
    """What an op does with an absent operand."""

    INTERSECTS = "intersects"
    """Present where all operands are."""
    UNITES = "unites"
    """Present where any operand is."""
    FOLLOWS_FIRST = "follows"
    """Keeps a zero first operand zero."""
    CHOOSES = "chooses"
    """Gives one of its last two operands, so it is present where either is not a literal zero."""
    DENSIFIES = "densifies"
    """Present everywhere, and sees zero for what is absent."""


class ScalarOp(NamedTuple):
    """One row of the table."""

    name: str
    form: str
    rule: Rule
    identity: str | None
    lowering: str | None
    ufuncs: tuple[str, ...]

    def identity_at(self, bits: int) -> float:
        """The value with which this associative op leaves its other operand unchanged, in a type of this width."""
        assert self.identity is not None
        half = 1 << (bits - 1)
        named = {"lowest": -half, "highest": half - 1, "-inf": -math.inf, "inf": math.inf, "nan": math.nan}
        return named[self.identity] if self.identity in named else int(self.identity)


def parse_row(text: str) -> ScalarOp:
    """Reads one line of the table, in which a `-` stands for nothing."""
    name, form, rule, *rest = text.split()
    identity, lowering = (None if word == "-" else word for word in rest[:2])
    return ScalarOp(name, form, Rule(rule), identity, lowering, tuple(rest[2:]))


_TABLE = """
arith.constant       constant      densifies   -        -
arith.addf           float2        unites      0        instruction:fadd     add:f
arith.subf           float2        unites      -        instruction:fsub     subtract:f
arith.mulf           float2        intersects  1        instruction:fmul     multiply:f
arith.divf           float2        follows     -        instruction:fdiv     divide:f
arith.remf           float2        densifies   -        instruction:frem     fmod:f
arith.maximumf       float2        chooses     -inf     intrinsic:maximum    maximum:f
arith.minimumf       float2        chooses     inf      intrinsic:minimum    minimum:f
arith.maxnumf        float2        chooses     nan      intrinsic:maxnum     fmax:f
arith.minnumf        float2        chooses     nan      intrinsic:minnum     fmin:f
arith.negf           float1        follows     -        instruction:fneg
arith.addi           wrapping2     unites      0        instruction:add      add:iu
arith.subi           wrapping2     unites      -        instruction:sub      subtract:iu
arith.muli           wrapping2     intersects  1        instruction:mul      multiply:iu
arith.shli           wrapping2     follows     -        shift:shl            left_shift:iu
arith.divsi          exact2        follows     -        division:sdiv
arith.divui          exact2        follows     -        division:udiv        floor_divide:u
arith.shrsi          exact2        follows     -        shift:ashr           right_shift:i
arith.shrui          exact2        follows     -        shift:lshr           right_shift:u
arith.andi           int2          intersects  -1       instruction:and      multiply:b bitwise_and:biu minimum:b fmin:b
arith.ori            int2          unites      0        instruction:or       add:b bitwise_or:biu maximum:b fmax:b
arith.xori           int2          unites      0        instruction:xor      bitwise_xor:biu
arith.ceildivsi      int2          densifies   -        -
arith.ceildivui      int2          densifies   -        -
arith.floordivsi     int2          densifies   -        -                    floor_divide:i
arith.remsi          int2          densifies   -        division:srem        fmod:i
arith.remui          int2          densifies   -        division:urem        remainder:u fmod:u
arith.maxsi          int2          chooses     lowest   intrinsic:smax       maximum:i fmax:i
arith.maxui          int2          chooses     0        intrinsic:umax       maximum:u fmax:u
arith.minsi          int2          chooses     highest  intrinsic:smin       minimum:i fmin:i
arith.minui          int2          chooses     -1       intrinsic:umin       minimum:u fmin:u
arith.addui_extended carry         densifies   -        -
arith.mulsi_extended wide          densifies   -        -
arith.mului_extended wide          densifies   -        -
arith.cmpi           cmpi          unites      -        -
arith.cmpf           cmpf          unites      -        -
arith.select         select        chooses     -        -
arith.extsi          int_int       follows     -        cast:sext
arith.extui          int_int       follows     -        cast:zext
arith.index_cast     int_int       follows     -        -
arith.index_castui   int_int       follows     -        -
arith.trunci         trunci        follows     -        cast:trunc
arith.extf           float_float   follows     -        cast:fpext
arith.truncf         float_float   follows     -        cast:fptrunc
arith.sitofp         int_float     follows     -        cast:sitofp
arith.uitofp         int_float     follows     -        cast:uitofp
arith.fptosi         float_int     follows     -        -
arith.fptoui         float_int     follows     -        -
arith.bitcast        bits          follows     -        cast:bitcast
math.absf            float1        follows     -        intrinsic:fabs       absolute:f fabs:f
math.acos            float1        densifies   -        intrinsic:acos       arccos:f
math.acosh           float1        densifies   -        libm:acosh           arccosh:f
math.asin            float1        densifies   -        intrinsic:asin       arcsin:f
math.asinh           float1        densifies   -        libm:asinh           arcsinh:f
math.atan            float1        densifies   -        intrinsic:atan       arctan:f
math.atanh           float1        densifies   -        libm:atanh           arctanh:f
math.cbrt            float1        densifies   -        libm:cbrt            cbrt:f
math.ceil            float1        follows     -        intrinsic:ceil       ceil:f
math.cos             float1        densifies   -        intrinsic:cos        cos:f
math.cosh            float1        densifies   -        intrinsic:cosh       cosh:f
math.erf             float1        densifies   -        libm:erf
math.erfc            float1        densifies   -        libm:erfc
math.exp             float1        densifies   -        vector_math:exp      exp:f
math.exp2            float1        densifies   -        intrinsic:exp2       exp2:f
math.expm1           float1        follows     -        libm:expm1           expm1:f
math.floor           float1        follows     -        intrinsic:floor      floor:f
math.log             float1        densifies   -        vector_math:log      log:f
math.log10           float1        densifies   -        intrinsic:log10      log10:f
math.log1p           float1        follows     -        vector_math:log1p    log1p:f
math.log2            float1        densifies   -        intrinsic:log2       log2:f
math.round           float1        densifies   -        intrinsic:round
math.roundeven       float1        densifies   -        intrinsic:roundeven  rint:f
math.rsqrt           float1        densifies   -        -
math.sin             float1        follows     -        intrinsic:sin        sin:f
math.sinh            float1        densifies   -        intrinsic:sinh       sinh:f
math.sqrt            float1        follows     -        intrinsic:sqrt       sqrt:f
math.tan             float1        densifies   -        intrinsic:tan        tan:f
math.tanh            float1        follows     -        intrinsic:tanh       tanh:f
math.trunc           float1        densifies   -        intrinsic:trunc      trunc:f
math.atan2           float2        densifies   -        intrinsic:atan2      arctan2:f
math.copysign        float2        densifies   -        intrinsic:copysign   copysign:f
math.powf            float2        densifies   -        intrinsic:pow        power:f float_power:f
math.fma             float3        densifies   -        intrinsic:fma
math.clampf          clamp         densifies   -        -
math.absi            int1          follows     -        total:abs            absolute:i
math.ctlz            int1          densifies   -        total:ctlz
math.cttz            int1          densifies   -        total:cttz
math.ctpop           int1          densifies   -        intrinsic:ctpop      bitwise_count:u
math.ipowi           int2          densifies   -        -
math.fpowi           fpowi         densifies   -        -
math.isfinite        float_test    densifies   -        class:0x1F8
math.isinf           float_test    densifies   -        class:0x204
math.isnan           float_test    densifies   -        class:0x3
math.isnormal        float_test    densifies   -        class:0x108
math.sincos          sincos        densifies   -        -
complex.constant     pair          densifies   -        -
complex.create       create        unites      -        -
complex.add          complex2      unites      0        partwise:fadd        add:c
complex.sub          complex2      unites      -        partwise:fsub        subtract:c
complex.mul          complex2      intersects  1        -                    multiply:c
complex.div          complex2      follows     -        -                    divide:c
complex.pow          complex2      densifies   -        complex_libm:cpow    power:c float_power:c
complex.atan2        complex2      densifies   -        -
complex.conj         complex1      follows     -        -                    conjugate:c
complex.cos          complex1      densifies   -        complex_libm:ccos    cos:c
complex.exp          complex1      densifies   -        complex_libm:cexp    exp:c
complex.expm1        complex1      follows     -        -                    expm1:c
complex.log          complex1      densifies   -        complex_libm:clog    log:c
complex.log1p        complex1      follows     -        -                    log1p:c
complex.neg          complex1      follows     -        partwise:fneg
complex.rsqrt        complex1      densifies   -        -
complex.sign         complex1      densifies   -        -                    sign:c
complex.sin          complex1      follows     -        complex_libm:csin    sin:c
complex.sqrt         complex1      follows     -        complex_libm:csqrt   sqrt:c
complex.tan          complex1      densifies   -        complex_libm:ctan    tan:c
complex.tanh         complex1      follows     -        complex_libm:ctanh   tanh:c
complex.abs          complex_real  follows     -        complex_libm:hypot
complex.angle        complex_real  densifies   -        -
complex.im           complex_real  follows     -        -
complex.re           complex_real  follows     -        -
complex.eq           complex_test  densifies   -        -
complex.neq          complex_test  unites      -        -
complex.powi         powi          densifies   -        -
complex.bitcast      bits          densifies   -        -
"""

SCALAR_OPS = {row.name: row for row in map(parse_row, _TABLE.strip().splitlines())}


@cache
def ufunc_ops() -> dict[tuple[str, str], ScalarOp]:
    """The op that a NumPy ufunc is, by the ufunc's name and the kind of its dtype."""
    entries = [(row, *entry.split(":")) for row in SCALAR_OPS.values() for entry in row.ufuncs]
    return {(ufunc, kind): row for row, ufunc, kinds in entries for kind in kinds}


def ufunc_identity(ufunc: str, dtype: np.dtype) -> complex | None:
    """What a reduction by this ufunc starts from, or None if it may not be split. -1 stands for all bits set."""
    kind = dtype.kind if dtype.kind in "biu" else "f"
    if ufunc.startswith("logical_"):
        ufunc, kind = ufunc.replace("logical_", "bitwise_"), "b"
    row = ufunc_ops().get((ufunc, kind))
    if row is None or row.identity is None:
        return None
    identity = row.identity_at(8 * dtype.itemsize)
    if dtype.kind == "c" and math.isinf(identity):
        return complex(identity, identity)
    return bool(identity) if kind == "b" else identity
