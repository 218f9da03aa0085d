"""The `sparsa` ops: they move entries in ways that no affine map describes, or depend on the entries' order.

`target` is an empty tensor that gives the result's sizes. The comments say what `detail` lists.
"""

from sparsa.ir.definition import Definition, Effect

_KERNEL = "#indexing_maps:maps #iterator_types:iterators {body}"


def _array_op(name: str, operands: str, rest: str = "") -> Definition:
    signature = f"{operands} target:tensor #detail:list -> result=target {rest}"
    return Definition(f"sparsa.{name}", signature, effect=Effect.OF_REGIONS)


OPS = [
    # Each dimension's `Selector`. `bounds` has each dimension's start and step.
    _array_op("gather", "source:tensor bounds:tensor lists*:tensor"),
    # Whether each dimension is listed. `maps` has the selection's starts and strides.
    _array_op("scatter", "source:tensor lengths:tensor maps:tensor lists*:tensor"),
    # The dimension.
    _array_op("concatenate", "sources*:tensor"),
    # The dimension. The source is dense, and the body combines two cells.
    _array_op("scan", "source:tensor", "{body}"),
    # For each group of dimensions, how many it has in the source and in the result.
    _array_op("reshape", "source:tensor"),
    # Each argument's `BlockRole`.
    Definition("sparsa.by_rows", "arguments*:tensor #detail:list -> results*:tensor {body}", effect=Effect.OF_REGIONS),
    # Whether the largest are kept, and whether the values are unsigned.
    _array_op("topk", "source:tensor k:tensor"),
    _array_op("ranked_generic", "arguments* k:tensor", _KERNEL),
    # Nothing.
    _array_op("shift", "source:tensor offsets:tensor"),
    _array_op("diagonal", "source:tensor"),
    _array_op("lookup", "source:tensor fill:tensor coordinates*:tensor"),
    _array_op("values", "source:tensor"),
    _array_op("with_values", "source:tensor values:tensor"),
    Definition("sparsa.rounded_generic", f"arguments* -> result:tensor {_KERNEL}", effect=Effect.OF_REGIONS),
]
