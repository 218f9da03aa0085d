"""The custom syntax of `sparse_tensor.iterate` and `coiterate`.

A block's arguments are the carried values, then the coordinates that are used, then the iterators.
"""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser

from sparsa.ir import types
from sparsa.ir.attributes import attribute, integer_of, operand_groups
from sparsa.ir.opaque_types import IteratorType, IterSpaceType
from sparsa.ir.syntax.parser import Draft, OpParser, OpReader
from sparsa.ir.syntax.printer import OpPrinter, OpWriter, spaced


def _name_or_gap(p: OpParser) -> Parser.UnresolvedArgument | None:
    return None if p.accept("_") else p.name()


def _bits(names: Sequence[object]) -> Attribute:
    return IntegerAttr(sum(1 << number for number, name in enumerate(names) if name), types.I64)


def _with_gaps(p: OpPrinter, bits: int, count: int, values: Sequence[SSAValue]) -> str:
    remaining = iter(values)
    return ", ".join(p.values([next(remaining)]) if bits >> number & 1 else "_" for number in range(count))


def _read_header(
    p: OpParser, draft: Draft, key: str
) -> tuple[list[Parser.UnresolvedArgument], list[Attribute], list[Attribute]]:
    """The names and types of the arguments before the iterators, and the types of the iterators."""
    coordinates = p.listed("()", lambda: _name_or_gap(p)) if p.accept("at") else []
    draft.attributes["crdUsedLvls"] = _bits(coordinates)
    names, draft.operands["initArgs"] = p.assignments() if p.accept("iter_args") else ([], [])
    p.require(":")
    start, spaces = p.pos, p.listed("()", p.parse_type) if p.upcoming == "(" else [p.parse_type()]
    iterators: list[Attribute] = [IteratorType(space.data) for space in spaces if isinstance(space, IterSpaceType)]
    if len(iterators) != len(spaces):
        p.raise_error("expected the types of iteration spaces", start)
    draft.types[key] = spaces
    draft.types["initArgs"] = draft.types["results"] = carried = p.arrow_types()
    used = list(filter(None, coordinates))
    return [*names, *used], [*carried, *[types.INDEX] * len(used)], iterators


def _header(p: OpPrinter, op: Operation, spaces: Sequence[Any], listed: str) -> str:
    count, bits, arguments = len(op.results), integer_of(op, "crdUsedLvls"), op.regions[0].block.args
    levels = spaces[0].type.high - spaces[0].type.low
    return spaced(
        f"at({_with_gaps(p, bits, levels, arguments[count:])})" if bits else "",
        f"iter_args{p.assignments(arguments, operand_groups(op)['initArgs'])}" if count else "",
        f": {listed}",
        f"-> {p.result_types(op.results)}" if count else "",
    )


def _read_iterate(p: OpParser, draft: Draft) -> None:
    iterator = p.name()
    p.require("in")
    draft.operands["iterSpace"] = [p.operand()]
    names, listed, iterators = _read_header(p, draft, "iterSpace")
    draft.regions.append(p.region_of([*names, iterator], listed + iterators))
    draft.attributes.update(p.parse_optional_attr_dict())


def _write_iterate(p: OpPrinter, op: Operation) -> str:
    space, region = op.operands[:1], op.regions[0]
    header = f" {p.values(region.block.args[-1:])} in {p.values(space)}{_header(p, op, space, p.types(space))}"
    return header + spaced(p.region(region, False, False), p.attributes(op, ["crdUsedLvls"]))


def _read_coiterate(p: OpParser, draft: Draft) -> None:
    draft.operands["iterSpaces"], cases = p.listed("()", p.operand), []
    names, listed, iterators = _read_header(p, draft, "iterSpaces")
    while p.accept("case"):
        case = p.separated(lambda: _name_or_gap(p))
        cases.append(_bits(case))
        present = [type for type, name in zip(iterators, case) if name]
        draft.regions.append(p.region_of([*names, *filter(None, case)], listed + present))
    draft.attributes["cases"] = ArrayAttr(cases)


def _write_coiterate(p: OpPrinter, op: Operation) -> str:
    spaces = operand_groups(op)["iterSpaces"]
    shared = len(op.results) + integer_of(op, "crdUsedLvls").bit_count()
    text = f" ({p.values(spaces)}){_header(p, op, spaces, f'({p.types(spaces)})')}"
    for case, region in zip(attribute(op, "cases"), op.regions):
        p.share_names(op.regions[0].block.args[:shared], region.block.args)
        iterators = _with_gaps(p, case.value.data, len(spaces), region.block.args[shared:])
        text += f"{p.newline()}case {iterators} {p.region(region, False, False)}"
    return text


READERS: dict[str, OpReader] = {"sparse_tensor.iterate": _read_iterate, "sparse_tensor.coiterate": _read_coiterate}
WRITERS: dict[str, OpWriter] = {"sparse_tensor.iterate": _write_iterate, "sparse_tensor.coiterate": _write_coiterate}
