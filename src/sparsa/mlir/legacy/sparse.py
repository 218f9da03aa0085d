"""The old syntax of the sparse_tensor dialect."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineMap

from sparsa.ir import types
from sparsa.ir.attributes import attribute, constant_of, integer_of
from sparsa.ir.builder import Builder
from sparsa.ir.definition import SEGMENTS
from sparsa.ir.enums import keyword
from sparsa.ir.generic import empty
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.value import Value
from sparsa.ir.verify.checks import rank, require
from sparsa.mlir.legacy import packing
from sparsa.mlir.legacy.spellings import SPELLINGS, same, spelling

SPELLINGS["sparse_tensor.expand"] = [
    replace(DEFINITIONS["sparse_tensor.expand"], format=f"{DEFINITIONS['sparse_tensor.expand'].format} , type($count)")
]
SPELLINGS["sparse_tensor.new"] = [
    replace(DEFINITIONS["sparse_tensor.new"], format=f"expand_symmetry {DEFINITIONS['sparse_tensor.new'].format}")
]
spelling(
    "sparse_tensor.pack",
    "values:tensor coordinates:tensor #batched_lvls?:index -> result:sparse",
    """$values , $coordinates {{ batched_lvls = $batched_lvls }} attr
    : type($values) , type($coordinates) to type($result)""",
)(packing.pack)
spelling(
    "sparse_tensor.unpack",
    "tensor:sparse #batched_lvls?:index -> values:tensor coordinates:tensor count:integer",
    """$tensor {{ batched_lvls = $batched_lvls }} attr
    : type($tensor) to type($values) , type($coordinates) , type($count)""",
)(packing.unpack)


@spelling(
    "sparse_tensor.pack sparse_tensor.assemble",
    "values:tensor levels*:tensor -> result:sparse",
    "$values , $levels attr : type($values) , type($levels) to type($result)",
)
def _assemble(b: Builder, op: Operation, values: Value, *levels: Value) -> Sequence[Value]:
    return same(b, op, "sparse_tensor.assemble", [*levels, values])


_OUTS = "tensor:sparse out_values:tensor out_levels*:tensor -> values:tensor levels*:tensor"
_OUTS_FORM = """$tensor : type($tensor) outs ( $out_values , $out_levels : type($out_values) , type($out_levels) )
    attr -> type($values) ,"""


@spelling("sparse_tensor.unpack", _OUTS, f"{_OUTS_FORM} type($levels)")
@spelling(
    "sparse_tensor.unpack sparse_tensor.disassemble",
    f"{_OUTS} count:length lengths*:length",
    f"{_OUTS_FORM} ( type($levels) ) , type($count) , ( type($lengths) )",
)
def _disassemble(b: Builder, op: Operation, tensor: Value, values: Value, *levels: Value) -> Sequence[Value]:
    """The values and their count came before the levels and theirs. At first there were no counts."""
    size, given = len(levels) + 1, list(op.result_types)
    require(len(given) in (size, 2 * size), "needs a result for each buffer")
    buffers, counts = given[:size], given[size:] or [types.INDEX] * size
    today = [*buffers[1:], buffers[0], *counts[1:], counts[0]]
    results = b.results(b.op("sparse_tensor.disassemble", [tensor, *levels, values], today))
    return [results[size - 1], *results[: size - 1], results[-1], *results[size:-1]][: len(given)]


@spelling("sparse_tensor.init", "sizes*=index -> result:sparse", "[ $sizes ] attr : type($result)")
def _init(b: Builder, op: Operation, *sizes: Value) -> Sequence[Value]:
    require(len(sizes) == rank(op.results[0]), "needs one size for each dimension")
    return [empty(b, op.results[0].type, sizes.__getitem__)]


def _cursor(cursor: Value, count: int) -> list[Value]:
    require(rank(cursor) == 1, "needs its coordinates in a memref of one dimension")
    return [cursor[level] for level in range(count)]


@spelling(
    "sparse_tensor.insert",
    "value tensor:sparse coordinates*=index -> result=tensor",
    "$value into $tensor [ $coordinates ] attr : type($tensor)",
)
def _insert(b: Builder, op: Operation, value: Value, tensor: Value, *coordinates: Value) -> Sequence[Value]:
    """The old ops took level coordinates."""
    encoding = types.sparse_encoding(tensor.type)
    require(len(coordinates) == len(encoding.levels), "needs one coordinate for each level")
    return [b.value("tensor.insert", [value, tensor, *encoding.dim_coordinates(coordinates)], tensor.type)]


@spelling(
    "sparse_tensor.lex_insert sparse_tensor.insert",
    "tensor:sparse cursor:memref value",
    "$tensor , $cursor , $value attr : type($tensor) , type($cursor) , type($value)",
)
def _lex_insert(b: Builder, op: Operation, tensor: Value, cursor: Value, value: Value) -> Sequence[Value]:
    if value.type.name == "memref":
        value = b.value("memref.load", [value], value.element_type)
    return _insert(b, op, value, tensor, *_cursor(cursor, rank(tensor)))


@spelling(
    "sparse_tensor.compress",
    "tensor:sparse cursor:memref values filled added count",
    """$tensor , $cursor , $values , $filled , $added , $count attr
    : type($tensor) , type($cursor) , type($values) , type($filled) , type($added) , type($count)""",
)
def _compress(b: Builder, op: Operation, tensor: Value, cursor: Value, *workspace: Value) -> Sequence[Value]:
    return [b.value("sparse_tensor.compress", [*workspace, tensor, *_cursor(cursor, rank(tensor) - 1)], tensor.type)]


@spelling(
    "sparse_tensor.pointers sparse_tensor.indices",
    "tensor:sparse level?=index #dimension?:index -> result:memref",
    "$tensor {{ , $level }} attr : type($tensor) to type($result)",
)
def _level_buffer(b: Builder, op: Operation, tensor: Value, *given: Value) -> Sequence[Value]:
    level = constant_of(given[0].ssa) if given else attribute(op, "dimension") and integer_of(op, "dimension")
    require(level is not None, "needs a constant dimension")
    name = "sparse_tensor.positions" if "pointers" in op.name else "sparse_tensor.coordinates"
    return same(b, op, name, [tensor], level=IntegerAttr(level or 0, types.INDEX))


_ALGORITHM = "#algorithm:sparse_tensor.SparseTensorSortAlgorithm"
_SORT = "n=index xy:memref ys*:memref #nx?:index #ny?:index #perm_map?:map"
_SORT_FORM = "$n , $xy {{ jointly $ys }} attr : type($xy) {{ jointly type($ys) }}"


@spelling("sparse_tensor.sort_coo sparse_tensor.sort", f"{_SORT} #stable?:unit", f"$stable {_SORT_FORM}")
@spelling("sparse_tensor.sort_coo", f"{_SORT} {_ALGORITHM}", f"$algorithm {_SORT_FORM}")
def _sort(b: Builder, op: Operation, *operands: Value) -> Sequence[Value]:
    keys = integer_of(op, "nx") if "nx" in op.properties else 1
    return same(b, op, "sparse_tensor.sort", operands, **_sort_properties(op, keys))


def add_sort_order(sort: Operation) -> None:
    """An old `sort` by one buffer reads as today's, but for the `perm_map`."""
    sort.properties.setdefault("perm_map", AffineMapAttr(AffineMap.identity(1)))


def _sort_properties(op: Operation, keys: int) -> dict[str, Attribute]:
    require(0 < keys <= 32, "needs 1 to 32 keys")
    algorithm = "insertion_sort_stable" if "stable" in op.properties else "hybrid_quick_sort"
    return {
        "algorithm": keyword("sparse_tensor.SparseTensorSortAlgorithm", algorithm),
        "perm_map": AffineMapAttr(AffineMap.identity(keys)),
        **{name: value for name, value in op.properties.items() if name not in ("nx", "stable", SEGMENTS)},
    }


_SORT_BY = "n=index xs*:memref ys*:memref"
_SORT_BY_FORM = "$n , $xs {{ jointly $ys }} attr : type($xs) {{ jointly type($ys) }}"


@spelling("sparse_tensor.sort", f"{_SORT_BY} {_ALGORITHM}", f"$algorithm {_SORT_BY_FORM}")
@spelling("sparse_tensor.sort", f"{_SORT_BY} #stable?:unit", f"$stable {_SORT_BY_FORM}")
def _sort_by_several(b: Builder, op: Operation, count: Value, *buffers: Value) -> Sequence[Value]:
    """Each key had a buffer of its own. They are sorted along with a copy that interleaves them."""
    keys = buffers[: attribute(op, SEGMENTS).get_values()[1]]
    require(keys and all(rank(x) == 1 and x.element_type == keys[0].element_type for x in keys), "needs like keys")
    rows = b.alloc(keys[0].element_type, count * len(keys))
    with b.for_(0, count) as row:
        for column, key in enumerate(keys):
            rows[row * len(keys) + column] = key[row]
    b.op("sparse_tensor.sort", [count, rows, *buffers], (), _sort_properties(op, len(keys)))
    b.dealloc(rows)
    return []
