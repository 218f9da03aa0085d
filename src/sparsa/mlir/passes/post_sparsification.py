"""Breaks conversions and concatenations down to ordered insertions, as MLIR does after it sparsifies.

B = convert A (CSR to CSC)   =>   T = convert A (unordered COO);  U = reorder_coo T;  B = convert U
"""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.ir.affine import AffineMap

from sparsa.compiler.passes.rewriting import rewrite, values_of
from sparsa.compiler.passes.stage_conversions import options_for
from sparsa.configuration import Options
from sparsa.formats.encoding import Encoding, coordinate_list, row_major
from sparsa.ir import types
from sparsa.ir.attributes import integer_of, producer
from sparsa.ir.builder import Builder
from sparsa.ir.enums import keyword
from sparsa.ir.generic import empty, generic, size_of
from sparsa.ir.literals import SparseElementsAttr
from sparsa.ir.value import Value
from sparsa.kernel.kernel import allows_duplicates


def stage_sparse_ops(module: ModuleOp, options: Options) -> None:
    """A conversion that reorders its entries goes through COO, unless its strategy is `direct`."""
    rewrite(module, {"sparse_tensor.convert": lambda b, op: _staged(b, op, options)})


def lower_to_foreach(module: ModuleOp, converts: bool = True) -> None:
    """Conversions and concatenations whose entries arrive in an order that the result takes become insertions."""
    names = ("sparse_tensor.concatenate", "sparse_tensor.convert") if converts else ("sparse_tensor.concatenate",)
    rewrite(module, dict.fromkeys(names, _inserted))


def _order(type: Attribute) -> list[tuple[int, int | None, int | None]]:
    encoding = types.encoding_of(type) or row_major(len(types.shape_of(type)))
    return [(level.dim, level.divisor, level.modulus) for level in encoding.levels]


def _arrives_in_order(source: Attribute, result: Attribute) -> bool:
    before, after = types.encoding_of(source), types.encoding_of(result)
    if after is None or not any(level.type.ordered for level in after.levels):
        return True
    return _order(source) == _order(result) and (before is None or before.is_sorted)


def _lists(encoding: Encoding) -> tuple[Encoding, Encoding]:
    """COO with the levels of `encoding`: in any order, and sorted."""
    kinds = [replace(kind, soa=False) for kind in coordinate_list(len(encoding.levels))]
    ordered = Encoding(encoding.levels).with_types(kinds)
    return ordered.with_types([replace(kind, ordered=False) for kind in kinds]), ordered


def _staged(b: Builder, op: Operation, options: Options) -> Sequence[Value] | None:
    source, result = Value(b, op.operands[0]), op.results[0].type
    before, after = types.encoding_of(source.type), types.encoding_of(result)
    strategy = options_for(op, options).s2s_strategy
    if strategy == "direct":
        op.attributes.setdefault("s2s_strategy", StringAttr(strategy))
    if strategy == "direct" or after is None or source.type == result or (before and before in _lists(after)):
        return None
    if _arrives_in_order(source.type, result) and not (strategy == "via-coo" and before):
        return None
    unordered, ordered = (types.tensor(types.element_of(result), types.shape_of(result), x) for x in _lists(after))
    listed = b.value("sparse_tensor.convert", [source], unordered)
    algorithm = keyword("sparse_tensor.SparseTensorSortAlgorithm", "hybrid_quick_sort")
    in_order = b.value("sparse_tensor.reorder_coo", [listed], ordered, {"algorithm": algorithm})
    if ordered == result:
        return [in_order]
    converted = b.value("sparse_tensor.convert", [in_order], result)
    b.op("bufferization.dealloc_tensor", [in_order])
    return [converted]


def _inserted(b: Builder, op: Operation) -> Sequence[Value] | None:
    sources, type = values_of(b, op.operands), op.results[0].type
    axis, encoding = integer_of(op, "dimension") if len(sources) > 1 else 0, types.encoding_of(type)
    encodings = [types.encoding_of(x.type) for x in sources]
    # Insertion takes each coordinate once, and blocks would interleave with the next input's.
    is_plain = all(x is None or not (allows_duplicates(x) or (sources[1:] and x.is_blocked)) for x in encodings)
    is_ordered = all(_arrives_in_order(x.type, type) for x in sources) and (
        len(sources) == 1 or encoding is None or encoding.levels[0].dim == axis
    )
    is_alike = all(x.element_type == types.element_of(type) for x in sources)
    if not (is_plain and is_ordered and is_alike and any([encoding, *encodings])) or sources[0].type == type:
        return None
    starts = [b.constant(0)]
    for source in sources:
        starts.append(starts[-1] + size_of(source, axis))
    result = empty(b, type, lambda dim: starts[-1] if dim == axis else size_of(sources[0], dim))
    if encoding is None:
        identity = AffineMap.identity(len(types.shape_of(type)))
        result = generic([result], [identity], lambda x: b.constant(0, x.type))
    for source, start in zip(sources, starts):
        result = _insert_all(source, result, axis, start)
    return [b.value("sparse_tensor.load", [result], type, {"hasInserts": b.unit}) if encoding else result]


def _insert_all(source: Value, target: Value, axis: int, start: Value) -> Value:
    """Keeps the zeros that a sparse tensor stores or a sparse literal lists, and drops a dense tensor's."""
    b, rank = source.b, len(types.shape_of(source.type))
    constant = producer(source.ssa, "arith.constant")
    is_listed = constant is not None and isinstance(constant.properties["value"], SparseElementsAttr)
    keeps_zeros = is_listed or types.encoding_of(source.type) is not None
    with b.inside(Block(arg_types=[*[types.INDEX] * rank, source.element_type, target.type])) as frame:
        *indices, value, carried = values_of(b, frame.block.args)
        indices[axis] += start
        result = b.variable(carried)
        with b.when(b.flag(True) if keeps_zeros else value.ne(0)):
            result.set(b.value("tensor.insert", [value, carried, *indices], target.type))
        b.op("sparse_tensor.yield", [result.get()])
    return b.value("sparse_tensor.foreach", [source, target], target.type, regions=[Region(frame.block)])
