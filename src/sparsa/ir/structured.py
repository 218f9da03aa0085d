"""What the structured ops of linalg mean: their indexing maps, loops and scalar bodies."""

import re
from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import AnyFloat, ModuleOp, ShapedType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.ir import types
from sparsa.ir.attributes import attribute, operand_groups, text_of
from sparsa.ir.builder import Builder
from sparsa.ir.generic import scalar_region
from sparsa.ir.literals import literal_of
from sparsa.ir.ops.linalg import CONTRACTIONS, ELEMENTWISE, NAMED, WINDOWED
from sparsa.ir.value import Value

STRUCTURED = frozenset([*NAMED, *(f"linalg.{x}" for x in ("generic", "map", "reduce", "transpose", "broadcast"))])

_UNARY = {"abs": "math.absf", "negf": "arith.negf"} | {
    name: f"math.{name}" for name in ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf")
}
# The op for floats, integers, i1 and complex numbers.
_BINARY = {
    "add": ("arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": ("arith.subf", "arith.subi", None, "complex.sub"),
    "mul": ("arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": ("arith.divf", "arith.divsi", None, "complex.div"),
    "div_unsigned": (None, "arith.divui", None, None),
    "max": ("arith.maximumf", "arith.maxsi", "arith.maxsi", None),
    "min": ("arith.minimumf", "arith.minsi", "arith.minsi", None),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui", None),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui", None),
    "powf": ("math.powf", None, None, None),
}
_SPATIAL = "dhw"


class MalformedOpError(Exception):
    """The operands or properties do not suit the op."""


def element_or_self(type: Attribute) -> Attribute:
    """What the body sees of an operand."""
    return types.element_of(type) if type.name in ("tensor", "memref") else type


def rank_of(type: Attribute) -> int:
    """The rank of a tensor or memref. A scalar has rank 0."""
    return len(type.get_shape()) if isinstance(type, ShapedType) and type.name != "vector" else 0


def inputs_and_outputs(op: Operation) -> tuple[tuple[SSAValue, ...], tuple[SSAValue, ...]]:
    """The operands in `ins` and in `outs`."""
    if op.name == "linalg.reduce":
        half = len(op.operands) // 2
        return tuple(op.operands[:half]), tuple(op.operands[half:])
    groups = operand_groups(op)
    return groups["inputs"], groups["outputs"]


def projection(loops: int, dims: Sequence[int]) -> AffineMap:
    """The map that picks these loops."""
    return AffineMap(loops, 0, tuple(map(AffineExpr.dimension, dims)))


def indexing_maps(op: Operation) -> list[AffineMap]:
    """One map for each operand."""
    given = op.properties.get("indexing_maps")
    return default_maps(op) if given is None else [entry.data for entry in attribute(op, "indexing_maps")]


def default_maps(op: Operation) -> list[AffineMap]:
    """The maps that the op's name implies."""
    name, rank = op.name.removeprefix("linalg."), rank_of(op.operands[-1].type)
    if name in CONTRACTIONS or name in WINDOWED:
        first, second, result = _contraction(name) if name in CONTRACTIONS else _windows(name, op)
        return [first, second, *[projection(result.num_dims, ())] * (2 * _is_quantized(name)), result]
    if name == "contract":
        raise MalformedOpError("needs indexing_maps")
    if name == "transpose":
        order = list(attribute(op, "permutation").get_values())
        if sorted(order) != list(range(rank)):
            raise MalformedOpError(f"needs a permutation of {rank} dimensions")
        return [projection(rank, [order.index(dim) for dim in range(rank)]), AffineMap.identity(rank)]
    if name in ("reduce", "broadcast"):
        loops = rank_of(op.operands[0].type) if name == "reduce" else rank
        dropped = attribute(op, "dimensions").get_values()
        if len(set(dropped) & set(range(loops))) != len(dropped):
            raise MalformedOpError(f"needs distinct dimensions below {loops}")
        whole, part = AffineMap.identity(loops), projection(loops, [x for x in range(loops) if x not in dropped])
        half = len(op.operands) // 2
        return [whole] * half + [part] * half if name == "reduce" else [part, whole]
    return [AffineMap.identity(rank) if rank_of(x.type) else projection(rank, ()) for x in op.operands]


def iterator_types(op: Operation) -> list[str]:
    """For each loop, "parallel" or "reduction"."""
    if op.name == "linalg.generic":
        return [entry.data for entry in attribute(op, "iterator_types")]
    output = indexing_maps(op)[-1]
    return ["parallel" if used else "reduction" for used in output.used_dims_bit_vector()]


def _is_quantized(name: str) -> bool:
    return name.startswith("quantized") or name.endswith("_q")


def _contraction(name: str) -> list[AffineMap]:
    first, second, _, *rest = CONTRACTIONS[name].split()
    result = "".join(rest)
    loops = list(dict.fromkeys("b" * (name == "batch_reduce_matmul") + result + first))
    return [projection(len(loops), [loops.index(x) for x in letters]) for letters in (first, second, result)]


def _windows(name: str, op: Operation) -> list[AffineMap]:
    """The name spells the layouts of image and filter. Capitals stand for the loops over the window."""
    layouts = re.findall(r"_(n[a-z]+)(?:_([cdfghmw]{2,})(?![a-z]))?", name)
    image, window = layouts[0] if layouts else (_SPATIAL[-int(name[5]) :], "")
    spatial = [x for x in image if x in _SPATIAL]
    window = "".join(x.upper() if x in _SPATIAL else x for x in window or spatial)
    result = image.replace("c", "f") if "f" in window else image + "m" * ("m" in window)
    loops = {x: AffineExpr.dimension(number) for number, x in enumerate(dict.fromkeys(result + window))}
    strides, dilations = (dict(zip(spatial, _steps(op, key, len(spatial)))) for key in ("strides", "dilations"))
    sliding = {x: loops[x] * strides[x] + loops[x.upper()] * dilations[x] for x in spatial}
    subscripts = ([(loops | sliding)[x] for x in image], [loops[x] for x in window], [loops[x] for x in result])
    return [AffineMap(len(loops), 0, tuple(entries)) for entries in subscripts]


def _steps(op: Operation, name: str, count: int) -> list[int]:
    if name not in op.properties:
        return [1] * count
    type = attribute(op, name).type
    if not isinstance(type, ShapedType) or type.get_shape() != (count,) or types.element_of(type) != types.I64:
        raise MalformedOpError(f"needs {count} {name} of type i64")
    values = literal_of(attribute(op, name)).values
    return values.tolist() if values.ndim else [int(values)] * count


def cast(value: Value, type: Attribute, is_unsigned: bool = False) -> Value:
    """The conversion that named ops apply to their operands."""
    source, sign = value.type, "ui" if is_unsigned else "si"
    if source == type:
        return value
    is_float = [isinstance(x, AnyFloat) for x in (source, type)]
    if not all(types.is_integer(x) or isinstance(x, AnyFloat) for x in (source, type)):
        raise MalformedOpError(f"cannot cast {source} to {type}")
    widens = types.bit_width(source) < types.bit_width(type)
    match is_float:
        case [True, True]:
            name = "extf" if widens else "truncf"
        case [True, False]:
            name = f"fpto{sign}"
        case [False, True]:
            name = f"{sign}tofp"
        case _:
            name = "index_cast" if types.INDEX in (source, type) else f"ext{sign}" if widens else "trunci"
    return value.convert(f"arith.{name}", type)


def _apply(function: str, *operands: Value) -> Value:
    first, type = operands[0], operands[-1].type
    arity = 3 if function == "select" else 2 if function in _BINARY else 1
    if len(operands) != arity:
        raise MalformedOpError(f"needs {arity} inputs")
    if function == "square":
        return _apply("mul", first, first)
    if function == "reciprocal":
        return _apply("div", first.b.constant(1, type), first)
    if function in _BINARY:
        column = 3 if types.is_complex(type) else 2 if type == types.I1 else int(types.is_integer(type))
        name = _BINARY[function][column]
    else:
        name = "arith.select" if function == "select" else _UNARY[function]
    if name is None:
        raise MalformedOpError(f"cannot apply {function} to {type}")
    return first.b.value(name, operands, type)


def _body(name: str, op: Operation, inputs: Sequence[Value], output: Value) -> Value:
    is_unsigned = text_of(op, "cast") == "cast_unsigned" or name.endswith("_unsigned")
    if name == "elementwise":
        return _apply(text_of(op, "kind").removesuffix("_signed"), *inputs)
    if name in ELEMENTWISE and name != "copy":
        return _apply(name, *inputs)
    count = 1 if name in ("copy", "fill", "transpose", "broadcast") else 4 if _is_quantized(name) else 2
    if len(inputs) != count:
        raise MalformedOpError(f"needs {count} inputs")
    if count == 1:
        return cast(inputs[0], output.type, is_unsigned)
    if name.startswith("pooling"):
        function = name.split("_", 2)[2].replace("sum", "add")
        return _apply(function, output, cast(inputs[0], output.type, is_unsigned))
    factors = []
    for number in (0, 1):
        factor, *zero_point = (cast(x, output.type, is_unsigned) for x in inputs[number::2])
        factors.append(_apply("sub", factor, *zero_point) if zero_point else factor)
    return _apply("add", output, _apply("mul", *factors))


def implied_region(op: Operation, payload: tuple[str, Mapping[str, Attribute]] | None = None) -> Region:
    """The region that custom syntax leaves out. `payload` is the one op in a short `map` or `reduce`."""
    name, (inputs, outputs) = op.name.removeprefix("linalg."), inputs_and_outputs(op)
    if len(outputs) != 1:
        raise MalformedOpError("needs one output")
    b = Builder(Block(), ModuleOp([]))
    b.location = op.location

    def body(*arguments: Value) -> Value:
        if payload is None:
            return _body(name, op, arguments[:-1], arguments[-1])
        operands = arguments[::-1] if name == "reduce" else arguments[:-1]
        return b.value(payload[0], operands, arguments[-1].type, payload[1])

    region = scalar_region(b, [element_or_self(x.type) for x in (*inputs, *outputs)], body, "linalg.yield")
    Rewriter.inline_block(b.frames[0].block, InsertPoint.at_start(region.block))  # The constants.
    return region
