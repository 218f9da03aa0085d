"""Makes every conversion an identity kernel, and puts conversions around kernels that need them.

C = A + B   (CSR, CSC)      =>    T = copy(B) (CSR);  C = A + T
C = convert A (CSR to DCSC) =>    T = copy(A) (CSC);  C = copy(T)
"""

from collections.abc import Mapping

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, BlockArgument, Operation
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.target import Target
from sparsa.compiler.passes.rewriting import building_at, building_before, replace
from sparsa.configuration import Options
from sparsa.errors import ArgumentError, FormatError
from sparsa.formats.encoding import Encoding
from sparsa.ir import types
from sparsa.ir.attributes import defining_op, error_at, located
from sparsa.ir.generic import empty_like, generic, generic_properties, if_nonzero
from sparsa.ir.structured import cast, indexing_maps, iterator_types
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Kernel, kernel_of
from sparsa.planner.planner import choose_staging

_HAS_FIXED_ORDER = "sparsa.fixed_order"
"""The kernel's inputs are in the order that its loops will take."""
CONVERSION = "conversion"
"""Marks the identity kernels that `copy_as` makes. It is no hint, so other kernels do not inherit it."""
_STRATEGY = "sparsa.s2s_strategy"
"""A conversion's own `s2s-strategy`."""


def stage_conversions(module: ModuleOp, options: Options, target: Target, keeps_converts: bool = False) -> None:
    """Adds the conversions that kernels need. With `keeps_converts`, `convert` ops stay for storage lowering."""
    names = ("linalg.generic",) if keeps_converts else ("linalg.generic", "sparse_tensor.convert")
    waiting = [op for op in module.walk() if op.name in names]
    while waiting:
        op = waiting.pop()
        waiting += _expand(op) if op.name == "sparse_tensor.convert" else _stage(op, options, target, keeps_converts)


def hints_of(op: Operation) -> dict[str, Attribute]:
    """The attributes that the kernels made for an op inherit."""
    named = {_STRATEGY if name.replace("-", "_") == "s2s_strategy" else name: x for name, x in op.attributes.items()}
    return {name: value for name, value in named.items() if name.startswith("sparsa.")}


def options_for(kernel: Operation, options: Options) -> Options:
    """`options`, with the strategy that the kernel's own conversion asks for."""
    own = hints_of(kernel).get(_STRATEGY)
    if own is None:
        return options
    strategy = own.value.data if isinstance(own, IntegerAttr) else own.data if isinstance(own, StringAttr) else own
    try:
        return options.updated({"s2s-strategy": strategy})
    except ArgumentError as error:
        raise error_at(kernel, str(error)) from None


def copy_as(source: Value, type: Attribute, hints: Mapping[str, Attribute]) -> Value:
    """An identity kernel into `type`. It keeps a sparse source's stored zeros, and drops a dense one's."""
    encoding = types.encoding_of(type)
    drops_zeros = types.encoding_of(source.type) is None and encoding is not None and not encoding.is_dense
    identity = AffineMap.identity(len(types.shape_of(type)))
    target = empty_like(source, type)
    attributes = {**hints, _HAS_FIXED_ORDER: source.b.unit, CONVERSION: source.b.unit}

    def body(value: Value, previous: Value) -> Value:
        return cast(if_nonzero(value) if drops_zeros else value, previous.type)

    return generic((source, target), (identity, identity), body, attributes)


def encoded(type: Attribute, encoding: Encoding) -> Attribute:
    """The tensor type with another encoding."""
    return types.tensor(types.element_of(type), types.shape_of(type), encoding)


def positions_of(kernel: Kernel, number: int) -> list[int]:
    """Where one of a kernel's inputs stands among its op's operands."""
    return [x.index for x, read in kernel.arguments.items() if read == number and isinstance(x, BlockArgument)]


def replace_input(op: Operation, kernel: Kernel, number: int, copy: Value) -> None:
    """Lets the kernel read `copy` for this input. Where that is its output, the result keeps its type."""
    block, output = op.regions[0].block, len(op.operands) - 1
    positions = positions_of(kernel, number)
    for position in set(positions) - {output}:
        op.operands[position] = copy.ssa
    if output in positions:
        with building_before(op) as b:
            target = empty_like(Value(b, op.operands[-1]))
        maps = indexing_maps(op)
        argument = block.insert_arg(copy.element_type, output)
        block.args[-1].replace_all_uses_with(argument)
        op.set_operands([*op.operands[:-1], copy.ssa, target.ssa])
        op.properties.update(generic_properties(output + 1, [*maps, maps[-1]], iterator_types(op)))


def _expand(convert: Operation) -> list[Operation]:
    with building_before(convert) as b:
        source, type = Value(b, convert.operands[0]), convert.results[0].type
        result = source if source.type == type else copy_as(source, type, hints_of(convert))
    replace(convert, [result])
    return [] if result is source else [defining_op(result.ssa)]


def _stage(op: Operation, options: Options, target: Target, keeps_converts: bool) -> list[Operation]:
    """Gives the kernels that are new or have changed."""
    kernel = kernel_of(op)
    try:
        staging = choose_staging(kernel, options_for(op, options), _HAS_FIXED_ORDER not in op.attributes, target.tuning)
    except FormatError as error:
        raise FormatError(located(op, str(error))) from None
    if staging.result is not None:
        return _stage_result(op, staging.result)
    if staging.fixes_order:
        op.attributes[_HAS_FIXED_ORDER] = UnitAttr()
    copies = []
    for number, encoding in staging.inputs.items():
        tensor = kernel.inputs[number].tensor
        with building_before(op) as b:
            source, type = Value(b, tensor), encoded(tensor.type, encoding)
            # A `convert` op looks at the sizes as it runs, and sorts where an extent far exceeds the entries.
            if keeps_converts and not kernel.hints.are_given and not encoding.levels[0].type.full:
                copies.append(b.value("sparse_tensor.convert", [source], type, attributes=hints_of(op)))
            else:
                copies.append(copy_as(source, type, hints_of(op)))
        replace_input(op, kernel, number, copies[-1])
    kernels = [made for copy in copies if (made := defining_op(copy.ssa)).name == "linalg.generic"]
    return [op, *kernels] if copies else []


def _stage_result(op: Operation, encoding: Encoding) -> list[Operation]:
    type = op.results[0].type
    staged = encoded(type, encoding)
    with building_before(op) as b:
        op.operands[-1] = empty_like(Value(b, op.operands[-1]), staged).ssa
    result = Rewriter.replace_value_with_new_type(op.results[0], staged)
    uses = set(result.uses)
    with building_at(InsertPoint.after(op), op) as b:
        final = copy_as(Value(b, result), type, hints_of(op))
    result.replace_uses_with_if(final.ssa, uses.__contains__)
    return [defining_op(final.ssa)]
