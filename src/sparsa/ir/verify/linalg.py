"""Checks of linalg's structured ops."""

from xdsl.ir import Operation
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineDimExpr

from sparsa.ir.attributes import integer_of
from sparsa.ir.structured import STRUCTURED, element_or_self, indexing_maps, inputs_and_outputs, iterator_types, rank_of
from sparsa.ir.type_rules import is_float
from sparsa.ir.verify.checks import agree, check_region, checks, rank, require, same_elements, same_types, shape

_MOST_LOOPS = 32
_LINEAR = (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)


@checks(*STRUCTURED)
def _structured(op: Operation) -> None:
    inputs, outputs = inputs_and_outputs(op)
    require(outputs or (inputs and op.name == "linalg.generic"), "needs an output")
    kinds = {x.type.name for x in op.operands}
    require(not {"tensor", "memref"} <= kinds, "needs either tensors or memrefs, not both")
    require(not any(kind.startswith("unranked") for kind in kinds), "needs ranked operands")
    require(op.name != "linalg.fill" or not rank_of(op.operands[0].type), "needs a scalar input")
    same_types(op.result_types, [x.type for x in outputs if x.type.name == "tensor"], "results")
    elements = [element_or_self(x.type) for x in op.operands]
    check_region(op.regions[0], elements, "linalg.yield", elements[len(inputs) :])
    maps = indexing_maps(op)
    require(len(maps) == len(op.operands), f"has {len(maps)} indexing maps for {len(op.operands)} operands")
    loops = len(iterator_types(op))
    require(loops <= _MOST_LOOPS, f"may have at most {_MOST_LOOPS} loops")
    extents: dict[int, int | None] = {}
    for number, (operand, indexing) in enumerate(zip(op.operands, maps)):
        require(not indexing.num_symbols, f"has symbols in indexing map #{number}")
        require(
            indexing.num_dims == loops, f"needs indexing map #{number} to have {loops} dimensions, one for each loop"
        )
        count = len(indexing.results)
        require(count == rank_of(operand.type), f"has {count} subscripts for operand #{number}, of type {operand.type}")
        for subscript, extent in zip(indexing.results, shape(operand) if count else ()):
            if isinstance(subscript, AffineDimExpr) and extents.get(subscript.position) is None:
                extents[subscript.position] = extent
    require(len(extents) == loops, "has a loop whose extent no operand gives: invalid indexing maps are non-invertible")
    _check_extents(op, [extents[loop] for loop in range(loops)])


def _check_extents(op: Operation, extents: list[int | None]) -> None:
    for number, (operand, indexing) in enumerate(zip(op.operands, indexing_maps(op))):
        for dim, (subscript, extent) in enumerate(zip(indexing.results, shape(operand) if indexing.results else ())):
            for part in subscript.dfs():
                if isinstance(part, AffineBinaryOpExpr) and part.kind not in _LINEAR:
                    require(not part.rhs.used_dims() and part.rhs.eval((), ()) > 0, "needs positive constant divisors")
            if extent is None or not all(extents[loop] is not None for loop in subscript.used_dims()):
                continue
            ends = [subscript.eval([pick * ((x or 1) - 1) for x in extents], ()) for pick in (0, 1)]
            where = f"dimension #{dim} of operand #{number}"
            if isinstance(subscript, AffineDimExpr):
                expected = extents[subscript.position]
                require(extent == expected, f"inferred {where} to be {expected}, but found {extent}")
            elif 0 not in extents:
                require(min(ends) >= 0, f"has a negative subscript in {where}")
                require(max(ends) < extent, f"inferred {where} to be at least {max(ends) + 1}, but found {extent}")


@checks("linalg.softmax")
def _softmax(op: Operation) -> None:
    source, output = op.operands
    require(source.type.name == output.type.name != "vector", "needs either two tensors or two memrefs")
    require(len(op.results) == (output.type.name == "tensor"), "needs a result if, and only if, it works on tensors")
    require(agree(shape(source), shape(output)), "incompatible output shape")
    require(0 <= integer_of(op, "dimension") < rank(source), "incorrect dimension specified")
    same_elements(source, output)
    require(is_float(element_or_self(source.type)), "needs floating-point elements")


@checks("linalg.index")
def _index(op: Operation) -> None:
    parent = op.parent_op()
    while parent is not None and parent.name not in STRUCTURED and "iterator_types" not in parent.properties:
        parent = parent.parent_op()
    require(parent, "must stand inside a linalg op")
    assert parent is not None
    require(0 <= integer_of(op, "dim") < len(iterator_types(parent)), "names a loop that the linalg op does not have")
