"""Checks of the `sparsa` and `native` ops, beyond the form that their definitions give them."""

from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Attribute, Operation

from sparsa.formats.selectors import BlockRole, Selector
from sparsa.ir import types
from sparsa.ir.array_ops import detail_of
from sparsa.ir.attributes import attribute, operand_groups
from sparsa.ir.structured import element_or_self, rank_of
from sparsa.ir.verify.checks import check_region, checks, rank, require, same_elements, same_types


@checks("sparsa.gather")
def _gather(op: Operation) -> None:
    selectors, known = detail_of(op), [selector.value for selector in Selector]
    require(len(selectors) == rank(op.operands[0]), "needs a selector for each dimension of its source")
    require(all(selector in known for selector in selectors), "has an unknown selector")
    require(selectors.count(Selector.LIST.value) == len(operand_groups(op)["lists"]), "needs each of its lists")
    kept = len(selectors) - selectors.count(Selector.POINT.value)
    require(kept == rank(op.results[0]), f"needs a result of rank {kept}")


@checks("sparsa.scatter")
def _scatter(op: Operation) -> None:
    require(len(detail_of(op)) == rank(op.results[0]), "needs a flag for each dimension of its result")
    require(sum(map(bool, detail_of(op))) == len(operand_groups(op)["lists"]), "needs each of its lists")


@checks("sparsa.reshape")
def _reshape(op: Operation) -> None:
    counts = detail_of(op)
    ranks = rank(op.operands[0]), rank(op.results[0])
    is_dense = types.encoding_of(op.results[0].type) is None
    require(is_dense or (sum(counts[::2]), sum(counts[1::2])) == ranks, "needs groups that cover all dimensions")


@checks("sparsa.concatenate", "sparsa.scan")
def _along_a_dimension(op: Operation) -> None:
    detail = detail_of(op)
    require(len(detail) == 1 and 0 <= detail[0] < rank(op.results[0]), "needs one dimension of its result")
    require(len(op.operands) > 1 and len(set(map(rank, op.operands))) == 1, "needs sources of its result's rank")
    same_elements(*op.operands)


@checks("sparsa.scan")
def _scan(op: Operation) -> None:
    element = types.element_of(op.results[0].type)
    check_region(op.regions[0], [element, element], "scf.yield", [element])


@checks("sparsa.lookup")
def _lookup(op: Operation) -> None:
    require(len(operand_groups(op)["coordinates"]) == rank(op.operands[0]), "needs coordinates for each dimension")


@checks("sparsa.topk", "sparsa.ranked_generic")
def _ranking(op: Operation) -> None:
    require(len(detail_of(op)) == 2, "needs two flags")


@checks("sparsa.by_rows")
def _by_rows(op: Operation) -> None:
    roles = detail_of(op)
    require(len(roles) == len(op.operands) and set(roles) <= set(BlockRole), "needs a role for each argument")
    require(BlockRole.CUT in roles and BlockRole.WIDEST_ROW in roles, "needs an argument to cut, and the widest row")

    def taken_as(*wanted: BlockRole) -> list[Attribute]:
        return [type for type, role in zip(op.operand_types, roles) if role in wanted]

    same_types(op.result_types, taken_as(BlockRole.STACKED, BlockRole.REDUCED), "results")
    check_region(op.regions[0], taken_as(BlockRole.CUT, BlockRole.REDUCED), "scf.yield", op.result_types)


@checks("sparsa.ranked_generic", "sparsa.rounded_generic")
def _fused_kernel(op: Operation) -> None:
    operands = operand_groups(op)["arguments"]
    ranks = [len(indexing.data.results) for indexing in attribute(op, "indexing_maps")]
    require(operands and ranks == [rank_of(x.type) for x in operands], "needs an indexing map that fits each operand")
    elements = [element_or_self(x.type) for x in operands]
    check_region(op.regions[0], elements, "linalg.yield", elements[-1:])


@checks("native.address", "native.text")
def _named(op: Operation) -> None:
    name = "symbol" if op.name == "native.address" else "value"
    require(isinstance(attribute(op, name), StringAttr), f"needs a string as '{name}'")
    require(isinstance(attribute(op, "bytes"), IntegerAttr | None), "needs an integer as 'bytes'")


@checks("native.call")
def _call(op: Operation) -> None:
    if not isinstance(attribute(op, "symbol"), StringAttr):
        same_types(op.operand_types[:1], [types.INDEX], "a 'symbol', or else a first operand")
