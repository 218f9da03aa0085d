"""The old syntax of ops, and how each becomes today's ops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, DictionaryAttr, IntegerAttr, ModuleOp
from xdsl.ir import Block, Operation
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.dialects import types
from sparsa.dialects.attributes import attribute, constant_of, integer_of, located, static_entries
from sparsa.dialects.builder import Builder, static_list
from sparsa.dialects.control_flow import segments
from sparsa.dialects.definition import Definition
from sparsa.dialects.enums import keyword
from sparsa.dialects.generic import empty, size_of
from sparsa.dialects.registry import DEFINITIONS
from sparsa.dialects.structured import MalformedOpError, implied_region
from sparsa.dialects.syntax.legacy import packing
from sparsa.dialects.syntax.legacy.updates import thread_updates
from sparsa.dialects.value import Value
from sparsa.dialects.verify import check_form
from sparsa.dialects.verify.checks import rank, require
from sparsa.errors import CompileError

Upgrade = Callable[..., Sequence[Value]]
"""Takes the builder, the old op and its operands. An op that updated its tensor gives the new one as well."""

_RENAMED = {
    "sparse_tensor.release": "bufferization.dealloc_tensor",
    "sparse_tensor.indices_buffer": "sparse_tensor.coordinates_buffer",
    "bufferization.to_memref": "bufferization.to_buffer",
    "builtin.func": "func.func",
    "std.return": "func.return",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "math.abs": "math.absf",
}
_OLD_MARKS = ("bufferization.escape", "__inplace_operands_attr__", "__inplace_results_attr__", "linalg.buffer_layout")

SPELLINGS: dict[str, list[Definition]] = {old: [DEFINITIONS[new]] for old, new in _RENAMED.items()}
"""For each name, the syntaxes to try if today's fails."""
_UPGRADES: dict[str, tuple[Definition, Upgrade]] = {}


def _spelling(names: str, signature: str, format: str) -> Callable[[Upgrade], Upgrade]:
    def register(upgrade: Upgrade) -> Upgrade:
        for name in names.split():
            definition = Definition(f"{name} ({len(_UPGRADES)})", signature, format)
            SPELLINGS.setdefault(name, []).append(definition)
            _UPGRADES[definition.name] = definition, upgrade
        return upgrade

    return register


def upgrade(module: ModuleOp) -> None:
    """Replaces every old op. The module need not be valid."""
    updates = []
    for op in list(module.walk()):
        _drop_old_marks(op)
        if op.name not in _UPGRADES:
            continue
        (definition, rule), block = _UPGRADES[op.name], Block()
        b = Builder(block, module)
        b.location = op.location
        try:
            check_form(op, definition)
            results = [x.ssa for x in rule(b, op, *(Value(b, x) for x in op.operands))]
        except MalformedOpError as error:
            raise CompileError(located(op, f"'{op.name.split()[0]}' op {error}")) from None
        updates += [x.owner for x in results[len(op.results) :] if isinstance(x.owner, Operation)]
        Rewriter.inline_block(block, InsertPoint.before(op))
        Rewriter.replace_op(op, (), results[: len(op.results)])
    thread_updates(updates)


def _drop_old_marks(op: Operation) -> None:
    def current(marks: Any) -> dict[str, Any]:
        kept = {name: value for name, value in marks.items() if name not in _OLD_MARKS}
        return {name.replace("linalg.inplaceable", "bufferization.writable"): value for name, value in kept.items()}

    op.attributes = current(op.attributes)
    if isinstance(listed := op.properties.get("arg_attrs"), ArrayAttr):
        entries = [DictionaryAttr(current(x.data)) if isinstance(x, DictionaryAttr) else x for x in listed.data]
        op.properties["arg_attrs"] = ArrayAttr(entries)


def _same(b: Builder, op: Operation, name: str, operands: Sequence[Value], **properties: Any) -> list[Value]:
    return b.results(b.op(name, operands, op.result_types, properties))


SPELLINGS["sparse_tensor.new"] = [
    replace(DEFINITIONS["sparse_tensor.new"], format=f"expand_symmetry {DEFINITIONS['sparse_tensor.new'].format}")
]
_spelling(
    "sparse_tensor.pack",
    "values:tensor coordinates:tensor #batched_lvls?:index -> result:sparse",
    """$values , $coordinates {{ batched_lvls = $batched_lvls }} attr
    : type($values) , type($coordinates) to type($result)""",
)(packing.pack)
_spelling(
    "sparse_tensor.unpack",
    "tensor:sparse #batched_lvls?:index -> values:tensor coordinates:tensor count:integer",
    """$tensor {{ batched_lvls = $batched_lvls }} attr
    : type($tensor) to type($values) , type($coordinates) , type($count)""",
)(packing.unpack)


@_spelling(
    "sparse_tensor.pack sparse_tensor.assemble",
    "values:tensor levels*:tensor -> result:sparse",
    "$values , $levels attr : type($values) , type($levels) to type($result)",
)
def _assemble(b: Builder, op: Operation, values: Value, *levels: Value) -> Sequence[Value]:
    return _same(b, op, "sparse_tensor.assemble", [*levels, values])


@_spelling("sparse_tensor.init", "sizes*=index -> result:sparse", "[ $sizes ] attr : type($result)")
def _init(b: Builder, op: Operation, *sizes: Value) -> Sequence[Value]:
    require(len(sizes) == rank(op.results[0]), "needs one size for each dimension")
    return [empty(b, op.results[0].type, sizes.__getitem__)]


@_spelling(
    "linalg.init_tensor", "sizes*=index #static:list -> result:tensor", "mixed($sizes,$static) attr : type($result)"
)
def _init_tensor(b: Builder, op: Operation, *sizes: Value) -> Sequence[Value]:
    require(tuple(static_entries(op, "static")) == types.shape_of(op.results[0].type), "needs its result's sizes")
    return _same(b, op, "tensor.empty", sizes)


def _cursor(cursor: Value, count: int) -> list[Value]:
    require(rank(cursor) == 1, "needs its coordinates in a memref of one dimension")
    return [cursor[level] for level in range(count)]


@_spelling(
    "sparse_tensor.insert",
    "value tensor:sparse coordinates*=index -> result=tensor",
    "$value into $tensor [ $coordinates ] attr : type($tensor)",
)
def _insert(b: Builder, op: Operation, value: Value, tensor: Value, *coordinates: Value) -> Sequence[Value]:
    """The old ops took level coordinates."""
    encoding = types.encoding_of(tensor.type)
    require(encoding and len(coordinates) == len(encoding.levels), "needs one coordinate for each level")
    assert encoding is not None
    return [b.value("tensor.insert", [value, tensor, *encoding.dim_coordinates(coordinates)], tensor.type)]


@_spelling(
    "sparse_tensor.lex_insert sparse_tensor.insert",
    "tensor:sparse cursor:memref value",
    "$tensor , $cursor , $value attr : type($tensor) , type($cursor) , type($value)",
)
def _lex_insert(b: Builder, op: Operation, tensor: Value, cursor: Value, value: Value) -> Sequence[Value]:
    if value.type.name == "memref":
        value = b.value("memref.load", [value], value.element_type)
    return _insert(b, op, value, tensor, *_cursor(cursor, rank(tensor)))


@_spelling(
    "sparse_tensor.compress",
    "tensor:sparse cursor:memref values filled added count",
    """$tensor , $cursor , $values , $filled , $added , $count attr
    : type($tensor) , type($cursor) , type($values) , type($filled) , type($added) , type($count)""",
)
def _compress(b: Builder, op: Operation, tensor: Value, cursor: Value, *workspace: Value) -> Sequence[Value]:
    return [b.value("sparse_tensor.compress", [*workspace, tensor, *_cursor(cursor, rank(tensor) - 1)], tensor.type)]


@_spelling(
    "sparse_tensor.pointers sparse_tensor.indices",
    "tensor:sparse level?=index #dimension?:index -> result:memref",
    "$tensor {{ , $level }} attr : type($tensor) to type($result)",
)
def _level_buffer(b: Builder, op: Operation, tensor: Value, *given: Value) -> Sequence[Value]:
    level = constant_of(given[0].ssa) if given else attribute(op, "dimension") and integer_of(op, "dimension")
    require(level is not None, "needs a constant dimension")
    name = "sparse_tensor.positions" if "pointers" in op.name else "sparse_tensor.coordinates"
    return _same(b, op, name, [tensor], level=IntegerAttr(level or 0, types.INDEX))


_SORT = "n=index xy:memref ys*:memref #nx?:index #ny?:index #perm_map?:map"
_SORT_FORM = "$n , $xy {{ jointly $ys }} attr : type($xy) {{ jointly type($ys) }}"


@_spelling("sparse_tensor.sort_coo sparse_tensor.sort", f"{_SORT} #stable?:unit", f"$stable {_SORT_FORM}")
@_spelling(
    "sparse_tensor.sort_coo", f"{_SORT} #algorithm:sparse_tensor.SparseTensorSortAlgorithm", f"$algorithm {_SORT_FORM}"
)
def _sort(b: Builder, op: Operation, *operands: Value) -> Sequence[Value]:
    keys = integer_of(op, "nx") if "nx" in op.properties else 1
    require(0 < keys <= 32, "needs 1 to 32 keys")
    algorithm = "insertion_sort_stable" if "stable" in op.properties else "hybrid_quick_sort"
    properties = {
        "algorithm": keyword("sparse_tensor.SparseTensorSortAlgorithm", algorithm),
        "perm_map": AffineMapAttr(AffineMap.identity(keys)),
        **{name: value for name, value in op.properties.items() if name not in ("nx", "stable")},
    }
    return _same(b, op, "sparse_tensor.sort", operands, **properties)


@_spelling("bufferization.to_memref", "tensor:any_tensor -> buffer:any_memref", "$tensor attr : type($buffer)")
def _to_memref(b: Builder, op: Operation, tensor: Value) -> Sequence[Value]:
    return _same(b, op, "bufferization.to_buffer", [tensor])


SPELLINGS["bufferization.to_tensor"] = [
    Definition(
        "bufferization.to_tensor",
        "buffer #restrict?:unit #writable?:unit -> result=tensor(buffer)",
        "$buffer $restrict $writable attr : type($buffer)",
    )
]
SPELLINGS["vector.extract"] = [
    Definition(
        "vector.extract",
        "source dynamic_position* #static_position:list -> result=part(source)",
        "$source mixed($dynamic_position,$static_position) attr : type($source)",
    )
]


@_spelling("vector.splat splat", "input -> result:vector", "$input attr : type($result)")
def _splat(b: Builder, op: Operation, scalar: Value) -> Sequence[Value]:
    return _same(b, op, "vector.broadcast", [scalar])


@_spelling(
    "linalg.fill",
    "value output:shaped -> result?",
    "( $value , $output ) attr : type($value) , type($output) {{ -> type($result) }}",
)
def _fill(b: Builder, op: Operation, *operands: Value) -> Sequence[Value]:
    fill = b.op("linalg.fill", operands, op.result_types, segments(1, 1))
    fill.add_region(implied_region(fill))
    return b.results(fill)


@_spelling(
    "tensor.expand_shape",
    "src:tensor #reassociation:groups -> result:tensor",
    "$src $reassociation attr : type($src) into type($result)",
)
def _expand_shape(b: Builder, op: Operation, source: Value) -> Sequence[Value]:
    """The sizes were implied, so a group had at most one that is dynamic."""
    shape, sizes = types.shape_of(op.results[0].type), []
    for dim, group in enumerate(attribute(op, "reassociation").data[: rank(source)]):
        extents = [extent for x, extent in enumerate(shape) if x in [entry.value.data for entry in group]]
        if None in extents:
            sizes.append(size_of(source, dim) // math.prod(extent or 1 for extent in extents))
    properties = {**op.properties, "static_output_shape": static_list(*shape)}
    return _same(b, op, "tensor.expand_shape", [source, *sizes], **properties)
