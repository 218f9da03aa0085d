"""Checks of the sparse_tensor dialect."""

from typing import Any

from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, constant_of, integer_of, operand_groups, result_groups, text_of
from sparsa.ir.opaque_types import IteratorType, LevelRange
from sparsa.ir.types import I1, INDEX
from sparsa.ir.verify.checks import (
    agree,
    check_region,
    checks,
    is_permutation,
    rank,
    require,
    same_elements,
    same_types,
    shape,
)

_YIELD = "sparse_tensor.yield"


def _encoding(value: Any) -> Encoding:
    return types.encoding_of(value.type) or value.type.encoding


def _buffer(value: SSAValue, element: Attribute, what: str) -> None:
    require(rank(value) >= 1, f"needs {what} of rank 1 or more")
    same_types([types.element_of(value.type)], [element], f"{what} with elements")


def _same_widths(before: Encoding, after: Encoding) -> None:
    are_same = (before.pos_width, before.crd_width) == (after.pos_width, after.crd_width)
    require(are_same, "needs the same widths on both sides")


@checks("sparse_tensor.convert")
def _convert(op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    require(rank(source) == rank(result), "unexpected conversion mismatch in rank")
    encoding = types.encoding_of(result.type)
    require(not (encoding and encoding.slices), "cannot convert to a sparse tensor slice")
    for dim, (given, wanted) in enumerate(zip(shape(source), shape(result))):
        require(wanted in (None, given), f"unexpected conversion mismatch in dimension {dim}")


@checks("sparse_tensor.reinterpret_map")
def _reinterpret_map(op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    before, after = _encoding(source), _encoding(result)
    level_types = [[level.type for level in encoding.levels] for encoding in (before, after)]
    require(level_types[0] == level_types[1], "needs the same level types on both sides")
    _same_widths(before, after)
    same_elements(source, result)
    sizes = before.level_shape(shape(source)), after.level_shape(shape(result))
    require(agree(*sizes), "needs the same level sizes on both sides")


@checks("sparse_tensor.assemble", "sparse_tensor.disassemble")
def _assemble(op: Operation) -> None:
    is_packing = op.name == "sparse_tensor.assemble"
    tensor, (*levels, values) = (op.results[0], op.operands) if is_packing else (op.operands[0], op.operands[1:])
    fields = layout_of(_encoding(tensor)).fields
    require(not is_packing or None not in shape(tensor), "needs a sparse tensor of static shape")
    require(len(levels) == len(fields), f"needs {len(fields)} level buffers for this encoding, but has {len(levels)}")
    for buffer, field in zip(levels, fields):
        _buffer(buffer, types.integer(field.width), f"{field.kind} of level {field.level}")
        require(
            field.stride == 1 or shape(buffer)[-1] == field.stride, f"needs COO coordinates in rows of {field.stride}"
        )
    _buffer(values, types.element_of(tensor.type), "values")
    if not is_packing:
        same_types((x.type for x in result_groups(op)["ret_levels"]), (x.type for x in levels), "returned levels")


@checks("sparse_tensor.positions", "sparse_tensor.coordinates")
def _level_buffer(op: Operation) -> None:
    encoding = _encoding(op.operands[0])
    require(0 <= integer_of(op, "level") < len(encoding.levels), "requested level is out of bounds")
    width = encoding.pos_width if op.name.endswith("positions") else encoding.crd_width
    _buffer(op.results[0], types.integer(width), "a result")


@checks("sparse_tensor.coordinates_buffer")
def _coordinates_buffer(op: Operation) -> None:
    encoding = _encoding(op.operands[0])
    require(any(field.stride > 1 for field in layout_of(encoding).fields), "expected sparse tensor with a COO region")
    _buffer(op.results[0], types.integer(encoding.crd_width), "a result")


@checks("sparse_tensor.values")
def _values(op: Operation) -> None:
    _buffer(op.results[0], types.element_of(op.operands[0].type), "a result")


@checks("sparse_tensor.slice.offset", "sparse_tensor.slice.stride")
def _slice(op: Operation) -> None:
    require(_encoding(op.operands[0]).slices, "needs a sparse tensor slice")
    require(0 <= integer_of(op, "dim") < rank(op.operands[0]), "requested dimension out of bound")


@checks("sparse_tensor.storage_specifier.get", "sparse_tensor.storage_specifier.set")
def _specifier_field(op: Operation) -> None:
    encoding, kind = _encoding(op.operands[0]), text_of(op, "specifierKind")
    if kind == "val_mem_sz":
        require("level" not in op.properties, "redundant level argument for querying value memory size")
        return
    require(encoding.slices or not kind.startswith("dim"), "requested slice data on non-slice tensor")
    require("level" in op.properties, "missing level argument")
    level = integer_of(op, "level")
    require(0 <= level < len(encoding.levels), "requested level is out of bounds")
    is_singleton = encoding.levels[level].type.extends_parent
    require(kind != "pos_mem_sz" or not is_singleton, "requested positions of a singleton level")


@checks("sparse_tensor.lvl")
def _lvl(op: Operation) -> None:
    level = constant_of(op.operands[1])
    require(level is None or 0 <= level < len(_encoding(op.operands[0]).levels), "level index exceeds the level rank")


@checks("sparse_tensor.crd_translate")
def _translate(op: Operation) -> None:
    encoding = attribute(op, "encoder").data
    counts = (encoding.rank, len(encoding.levels))[:: 1 if text_of(op, "direction") == "dim_to_lvl" else -1]
    require((len(op.operands), len(op.results)) == counts, "coordinate rank mismatch with encoding")


@checks("sparse_tensor.push_back")
def _push_back(op: Operation) -> None:
    require(rank(op.operands[1]) == 1, "needs a buffer of one dimension")
    require(all((count := constant_of(x)) is None or count >= 1 for x in op.operands[3:]), "n must be not less than 1")


@checks("sparse_tensor.expand", "sparse_tensor.compress")
def _workspace(op: Operation) -> None:
    tensor, buffers = operand_groups(op)["tensor"][0], op.results if op.name.endswith("expand") else op.operands
    elements = {"values": types.element_of(tensor.type), "filled": I1, "added": INDEX}
    for buffer, (what, element) in zip(buffers, elements.items()):
        _buffer(buffer, element, what)
    if op.name.endswith("compress"):
        require(len(op.operands) - 4 == len(_encoding(tensor).levels), "incorrect number of coordinates")


@checks("sparse_tensor.sort")
def _sort(op: Operation) -> None:
    order, count = attribute(op, "perm_map").data, constant_of(op.operands[0])
    require(order.results and is_permutation(order), "expected a permutation map")
    require(all(rank(x) == 1 for x in op.operands[1:]), "needs buffers of one dimension")
    require(types.is_integer(types.element_of(op.operands[1].type)), "needs integer keys")
    carried = integer_of(op, "ny") if "ny" in op.properties else 0
    require(carried >= 0, "needs ny not to be negative")
    for number, buffer in enumerate(op.operands[1:]):
        needed, (extent,) = (count or 0) * (1 if number else order.num_dims + carried), shape(buffer)
        require(extent is None or extent >= needed, f"needs a buffer of {needed} elements, but has {extent}")


@checks("sparse_tensor.reorder_coo")
def _reorder_coo(op: Operation) -> None:
    before, after = _encoding(op.operands[0]), _encoding(op.results[0])
    for encoding in (before, after):
        first, *rest = (level.type for level in encoding.levels)
        require(first.has_positions and all(x.extends_parent for x in rest), "expected COO sparse tensors only")
    require(before.dim_order == after.dim_order, "unmatched dim2lvl map between input and result COO")
    _same_widths(before, after)
    require(agree(shape(op.operands[0]), shape(op.results[0])), "needs the same shape on both sides")
    same_elements(op.operands[0], op.results[0])


@checks("sparse_tensor.binary")
def _binary(op: Operation) -> None:
    x, y = op.operand_types
    for region, name, arguments in zip(op.regions, ("overlap", "left", "right"), ((x, y), (x,), (y,))):
        if region.blocks:
            check_region(region, arguments, _YIELD, op.result_types, f"the {name} region")
        elif f"{name}_identity" in op.properties:
            require(arguments == op.result_types, f"{name}=identity requires that argument to have the output's type")


@checks("sparse_tensor.unary")
def _unary(op: Operation) -> None:
    present, absent = op.regions
    if present.blocks:
        check_region(present, op.operand_types, _YIELD, op.result_types, "the present region")
    if absent.blocks:
        value = check_region(absent, (), _YIELD, op.result_types, "the absent region").operands[0]
        owner = value.owner
        require(owner is not op.parent, "absent region cannot yield linalg argument")
        is_local = isinstance(owner, Operation) and owner.parent in (absent.block, op.parent)
        is_constant = isinstance(owner, Operation) and owner.name.endswith(".constant")
        require(not is_local or is_constant, "absent region cannot yield locally computed value")


@checks("sparse_tensor.reduce")
def _reduce(op: Operation) -> None:
    check_region(op.regions[0], op.operand_types[:2], _YIELD, op.result_types)


@checks("sparse_tensor.select")
def _select(op: Operation) -> None:
    check_region(op.regions[0], op.operand_types, _YIELD, [I1])


@checks("sparse_tensor.foreach")
def _foreach(op: Operation) -> None:
    tensor = op.operands[0]
    same_types(op.operand_types[1:], op.result_types, "initial values")
    arguments = [*[INDEX] * rank(tensor), types.element_of(tensor.type), *op.result_types]
    check_region(op.regions[0], arguments, _YIELD, op.result_types)
    if (order := attribute(op, "order")) is not None:
        encoding = types.encoding_of(tensor.type)
        levels = len(encoding.levels) if encoding else rank(tensor)
        require(order.data.num_dims == levels, "level traverse order does not match tensor's level rank")


@checks("sparse_tensor.extract_iteration_space")
def _iteration_space(op: Operation) -> None:
    levels = LevelRange(_encoding(op.operands[0]), integer_of(op, "loLvl"), integer_of(op, "hiLvl"))
    space: Any = op.results[0].type
    require(space.data == levels, "needs a result over the same encoding and levels")
    require((levels.low > 0) == (len(op.operands) == 2), "needs a parent iterator unless it starts at level 0")
    for parent in list[Any](op.operand_types[1:]):
        require(parent.encoding == levels.encoding, "mismatch in parent iterator encoding and iteration space encoding")
        require(parent.high == levels.low, "needs a parent iterator of the level just above")


@checks("sparse_tensor.extract_value")
def _extract_value(op: Operation) -> None:
    iterator: Any = op.operands[1].type
    require(iterator.encoding == _encoding(op.operands[0]), "mismatch in tensor encoding and iterator encoding")
    require(iterator.high == len(iterator.encoding.levels), "must use last-level iterator to extract values")


@checks("sparse_tensor.iterate", "sparse_tensor.coiterate")
def _iterate(op: Operation) -> None:
    spaces, initial = ([x.type for x in group] for group in operand_groups(op).values())
    iterators = [IteratorType(space.data) for space in list[Any](spaces)]
    same_types(initial, op.result_types, "initial values")
    used = integer_of(op, "crdUsedLvls")
    require(len({x.high - x.low for x in iterators}) == 1, "needs iteration spaces with one number of levels")
    require(0 <= used < 1 << (iterators[0].high - iterators[0].low), "required out-of-bound coordinates")
    cases = [getattr(getattr(x, "value", None), "data", 0) for x in attribute(op, "cases") or ()] or [1]
    is_valid = len(set(cases)) == len(op.regions) and all(case in range(1, 1 << len(spaces)) for case in cases)
    require(is_valid and len(cases) == len(op.regions), "needs distinct cases, each with a region")
    for case, region in zip(cases, op.regions):
        present = [x for number, x in enumerate(iterators) if case >> number & 1]
        check_region(region, [*initial, *[INDEX] * used.bit_count(), *present], _YIELD, initial)


@checks("bufferization.alloc_tensor")
def _finished(op: Operation) -> None:
    """A new sparse tensor may be returned as it is. One with insertions needs a `load` first."""
    is_new = types.encoding_of(op.results[0].type) is not None and not operand_groups(op)["copy"]
    unfinished = list(op.results) if is_new else []
    seen = set(unfinished)
    while unfinished:
        tensor = unfinished.pop()
        for user in (use.operation for use in tensor.uses):
            require(
                user.name != "func.return" or tensor.owner is op,
                "sparse tensor allocation should not escape function; finish it with sparse_tensor.load",
            )
            if user.name in ("tensor.insert", "sparse_tensor.compress") and user.results[0] not in seen:
                seen.add(user.results[0])
                unfinished.append(user.results[0])
