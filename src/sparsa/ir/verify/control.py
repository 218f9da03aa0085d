"""Checks of functions, loops and branches."""

from xdsl.dialects.builtin import DictionaryAttr, TensorType
from xdsl.ir import Operation, TypeAttribute
from xdsl.ir.affine import AffineMap, AffineSet

from sparsa.ir import types
from sparsa.ir.attributes import (
    attribute,
    error_at,
    integer_of,
    integers_of,
    operand_groups,
    static_entries,
    terminator,
    text_of,
)
from sparsa.ir.enums import ATOMIC_KINDS, atomic_op
from sparsa.ir.literals import MissingResourceAttr, is_literal, literal_of
from sparsa.ir.structured import MalformedOpError
from sparsa.ir.type_rules import is_float
from sparsa.ir.types import I1, INDEX
from sparsa.ir.verify.checks import agree, check_region, checks, rank, require, same_types

_SYMBOLS = ("func.func", "memref.global", "ml_program.global")
_REFERENCES = {
    "func.call": ("callee", "func.func"),
    "memref.get_global": ("name", "memref.global"),
    **{f"ml_program.global_{name}": ("global", "ml_program.global") for name in ("load", "load_const", "store")},
}
"""For each op that names a symbol: its property, and the op that must define the symbol."""


@checks("builtin.module")
def _module(module: Operation) -> None:
    symbols: dict[str, Operation] = {}
    require(not module.regions[0].block.args, "takes no arguments")
    for op in module.regions[0].block.ops:
        if op.name in _SYMBOLS and symbols.setdefault(text_of(op, "sym_name"), op) is not op:
            raise error_at(op, f"redefinition of symbol named '{text_of(op, 'sym_name')}'")
    for op in (x for child in module.regions[0].block.ops if child.name != module.name for x in child.walk()):
        if op.name in _REFERENCES and (problem := _misuse(op, symbols)):
            raise error_at(op, f"'{op.name}' op {problem}")


def _misuse(op: Operation, symbols: dict[str, Operation]) -> str | None:
    key, definer = _REFERENCES[op.name]
    name, is_call, is_store = text_of(op, key), op.name == "func.call", op.name.endswith("store")
    target = symbols.get(name)
    if target is None or target.name != definer:
        return f"'{name}' does not reference a valid {'function' if is_call else 'global'}"
    if is_store and "is_mutable" not in target.properties:
        return f"cannot store to the immutable global '{name}'"
    if op.name.endswith("load_const") and "is_mutable" in target.properties:
        return f"cannot load the mutable global '{name}' as a constant"
    type = attribute(target, "function_type" if is_call else "type")
    expected = (type.inputs.data, type.outputs.data) if is_call else ((type,), ()) if is_store else ((), (type,))
    return None if (op.operand_types, op.result_types) == expected else f"does not match the type of '{name}', {type}"


@checks(*_SYMBOLS)
def _symbol(op: Operation) -> None:
    parent = op.parent_op()
    require(parent and parent.name == "builtin.module", "must stand directly in a module")
    require(text_of(op, "sym_visibility") in ("", "public", "private", "nested"), "has an unknown visibility")


@checks("memref.global")
def _global(op: Operation) -> None:
    type, initial = attribute(op, "type"), attribute(op, "initial_value")
    require(type.name == "memref" and None not in types.shape_of(type), "needs a memref type of static shape")
    if is_literal(initial):
        same_types([initial.type], [types.tensor(type.element_type, types.shape_of(type))], "an initial value")
    else:
        require(not isinstance(initial, MissingResourceAttr), "needs a resource that the file does not hold")
        require(initial is None or initial.name == "unit", "needs a literal as its initial value")


@checks("ml_program.global")
def _program_global(op: Operation) -> None:
    type, value = attribute(op, "type"), attribute(op, "value")
    require(isinstance(type, TypeAttribute), "needs a type as 'type'")
    require(value is not None or "is_mutable" in op.properties, "immutable global must have an initial value")
    given = getattr(value, "type", type)
    is_refined = (
        isinstance(given, TensorType)
        and isinstance(type, TensorType)
        and given.element_type == type.element_type
        and agree(types.shape_of(given), types.shape_of(type))
    )
    require(given == type or is_refined, f"needs an initial value of the type {type}, but has {given}")


@checks("func.func")
def _function(op: Operation) -> None:
    signature, entry = attribute(op, "function_type"), op.regions[0].blocks.first
    for key, listed in (("arg_attrs", signature.inputs), ("res_attrs", signature.outputs)):
        marks = attribute(op, key)
        is_valid = marks is None or (len(marks) == len(listed) and all(isinstance(x, DictionaryAttr) for x in marks))
        require(is_valid, f"needs one dictionary in '{key}' for each value")
    if entry is None:
        is_hidden = text_of(op, "sym_visibility") in ("private", "nested")
        require(is_hidden, "symbol declaration cannot have public visibility")
    else:
        same_types(entry.arg_types, signature.inputs, "arguments")
    _exits(op, "func.return")


def _exits(op: Operation, exit: str) -> None:
    for block in op.regions[0].blocks:
        last = terminator(block)
        require(last.successors or last.name == exit, f"needs blocks that end in {exit} or a branch")


@checks("func.return")
def _return(op: Operation) -> None:
    parent = op.parent_op()
    if parent is None or parent.name != "func.func":
        raise MalformedOpError("must stand directly in a function")
    same_types(op.operand_types, attribute(parent, "function_type").outputs, "operands")


@checks("cf.br", "cf.cond_br", "cf.switch")
def _branch(op: Operation) -> None:
    passed = list(operand_groups(op).values())[op.name != "cf.br" :]
    if op.name == "cf.switch":
        counts, values = attribute(op, "case_operand_segments").get_values(), attribute(op, "case_values")
        cases = values.type.get_shape() if is_literal(values) else (0,)
        require(cases == (len(counts),) and sum(counts) == len(passed[1]), "needs one value for each case")
        passed[1:] = [passed[1][sum(counts[:number]) :][:count] for number, count in enumerate(counts)]
    require(len(passed) == len(op.successors), "has the wrong number of successors")
    for block, operands in zip(op.successors, passed):
        require(block.parent is op.parent_region() and block.prev_block is not None, "cannot branch to that block")
        same_types((x.type for x in operands), block.arg_types, "branch operands")


@checks("scf.for", "affine.for")
def _for(op: Operation) -> None:
    is_affine = op.name == "affine.for"
    initial = operand_groups(op)["inits" if is_affine else "initArgs"]
    same_types((x.type for x in initial), op.result_types, "initial values")
    counter = INDEX if is_affine else op.operands[0].type
    check_region(op.regions[0], [counter, *op.result_types], op.name.replace(".for", ".yield"), op.result_types)
    if not is_affine:
        return
    require(integer_of(op, "step") > 0, "needs a positive step")
    for name in ("lowerBound", "upperBound"):
        _applied(attribute(op, f"{name}Map").data, len(operand_groups(op)[f"{name}Operands"]))
        require(attribute(op, f"{name}Map").data.results, "needs a bound")


@checks("scf.if", "affine.if", "scf.index_switch")
def _if(op: Operation) -> None:
    for region in op.regions:
        if region.blocks or op.results or region is op.regions[0] or op.name == "scf.index_switch":
            check_region(region, (), f"{op.dialect_name()}.yield", op.result_types)
    if op.name == "affine.if":
        _applied(attribute(op, "condition").data, len(op.operands))
    if op.name == "scf.index_switch":
        require(len(set(attribute(op, "cases").get_values())) == len(op.regions) - 1, "needs distinct cases")


@checks("scf.while")
def _while(op: Operation) -> None:
    check_region(op.regions[0], op.operand_types, "scf.condition", [I1, *op.result_types])
    check_region(op.regions[1], op.result_types, "scf.yield", op.operand_types)


@checks("scf.execute_region")
def _execute_region(op: Operation) -> None:
    entry = op.regions[0].blocks.first
    require(entry and not entry.args, "needs a block without arguments")
    _exits(op, "scf.yield")
    for block in op.regions[0].blocks:
        if block.last_op and block.last_op.name == "scf.yield":
            same_types(block.last_op.operand_types, op.result_types, "yielded values")


@checks("memref.alloca_scope")
def _scope(op: Operation) -> None:
    check_region(op.regions[0], (), "memref.alloca_scope.return", op.result_types)


@checks("scf.parallel")
def _parallel(op: Operation) -> None:
    starts, ends, steps, initial = operand_groups(op).values()
    require(0 < len(starts) == len(ends) == len(steps), "needs one lower bound, upper bound and step for each loop")
    same_types((x.type for x in initial), op.result_types, "initial values")
    check_region(op.regions[0], [INDEX] * len(steps), "scf.reduce", op.result_types)


@checks("scf.reduce")
def _reduce(op: Operation) -> None:
    require(len(op.regions) == len(op.operands), "needs one region for each operand")
    for region, type in zip(op.regions, op.operand_types):
        check_region(region, [type, type], "scf.reduce.return", [type])


@checks("scf.forall")
def _forall(op: Operation) -> None:
    groups, count = operand_groups(op), len(attribute(op, "staticStep"))
    for name in ("LowerBound", "UpperBound", "Step"):
        entries = static_entries(op, f"static{name}")
        require(len(entries) == count and entries.count(None) == len(groups[f"dynamic{name}"]), "has uneven bounds")
    same_types((x.type for x in groups["outputs"]), op.result_types, "shared outputs")
    last = check_region(op.regions[0], [*[INDEX] * count, *op.result_types], "scf.forall.in_parallel", ())
    for inner in (x for block in last.regions[0].blocks for x in block.ops):
        is_valid = inner.name == "tensor.parallel_insert_slice" and inner.operands[1].owner is op.regions[0].block
        require(is_valid, "may only insert slices into its shared outputs")


def _applied(indexing: AffineMap | AffineSet, count: int) -> None:
    require(indexing.num_dims + indexing.num_symbols == count, "needs one operand for each dimension and symbol")


@checks("affine.apply", "affine.min", "affine.max")
def _affine_apply(op: Operation) -> None:
    indexing = attribute(op, "map").data
    _applied(indexing, len(op.operands))
    count = len(indexing.results)
    require(count == 1 or (count and op.name != "affine.apply"), "needs a map with one result")


@checks("affine.load", "affine.store")
def _affine_access(op: Operation) -> None:
    groups, indexing = operand_groups(op), attribute(op, "map").data
    _applied(indexing, len(groups["indices"]))
    require(len(indexing.results) == rank(groups["memref"][0]), "needs one subscript for each dimension")


@checks("affine.parallel")
def _affine_parallel(op: Operation) -> None:
    steps, kinds = integers_of(op, "steps"), integers_of(op, "reductions")
    check_region(op.regions[0], [INDEX] * len(steps), "affine.yield", op.result_types)
    require(all(step > 0 for step in steps), "needs positive steps")
    require(len(kinds) == len(op.results), "needs one reduction for each result")
    for kind, type in zip(kinds, op.result_types):
        name = atomic_op(kind) if kind in range(len(ATOMIC_KINDS)) else None
        require(name and (is_float if name.endswith("f") else types.is_integer)(type), f"cannot reduce {type} so")
    maps = [attribute(op, f"{side}BoundsMap").data for side in ("lower", "upper")]
    require(sum(x.num_dims + x.num_symbols for x in maps) == len(op.operands), "has the wrong number of operands")
    for indexing, groups in zip(maps, (attribute(op, f"{side}BoundsGroups") for side in ("lower", "upper"))):
        is_list = is_literal(groups) and groups.type == types.tensor(types.I32, (len(steps),))
        counts = literal_of(groups).elements().tolist() if is_list else [0]
        require(min(counts, default=1) > 0 and sum(counts) == len(indexing.results), "needs bounds for each loop")


@checks("affine.delinearize_index", "affine.linearize_index")
def _basis(op: Operation) -> None:
    basis, groups = static_entries(op, "static_basis"), operand_groups(op)
    count = len(groups.get("multi_index", op.results))
    require(count and count - len(basis) in (0, 1), "needs a size for each index, or for each but the first")
    require(basis.count(None) == len(groups["dynamic_basis"]), "needs an operand for each dynamic size")
