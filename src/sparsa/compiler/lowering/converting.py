"""Changes a tensor's encoding by calling the identity kernel, which is compiled once for each pair of types."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering.boundary import PLAIN
from sparsa.compiler.lowering.function import FunctionLowering
from sparsa.compiler.lowering.growing import checked_at
from sparsa.compiler.lowering.outlining import call
from sparsa.compiler.lowering.values import duplicate
from sparsa.compiler.passes.stage_conversions import hints_of, stage_conversions
from sparsa.emit.rearrange.destination import Destination
from sparsa.emit.storage import Storage
from sparsa.formats.encoding import Encoding, coordinate_list, plain, row_major
from sparsa.ir import types
from sparsa.ir.builder import function
from sparsa.ir.value import Value


def convert(
    lowering: FunctionLowering,
    op: Operation,
    source: Storage,
    encoding: Encoding | None,
    keeps_zeros: bool = True,
    to: Attribute | None = None,
) -> Storage:
    """A copy of `source` in this encoding, and with the element type `to`. `keeps_zeros=False` is for a dense one."""
    b, element, rank, hints = lowering.b, source.values.element_type, len(source.sizes), hints_of(op)
    held, wanted = replace(source.encoding, slices=()), encoding and replace(encoding, slices=())
    if held == (wanted or row_major(rank)) and to in (None, element):
        copy = duplicate(source)
        assert isinstance(copy, Storage)
        return Storage(encoding or held, source.sizes, copy.buffers)
    shape = (None,) * rank
    given = types.tensor(element, shape, held if keeps_zeros else None)
    made = types.tensor(to or element, shape, wanted)

    def call_kernel(hints: Mapping[str, Attribute]) -> list[Value]:
        name = _conversion(lowering, op, given, made, hints)
        return call(b, name, PLAIN.flatten(source, given), PLAIN.flat_types(made))

    usual, hypersparse = partial(call_kernel, hints), partial(call_kernel, hints | {"sparsa.hypersparse": b.unit})
    is_hypersparse = _is_hypersparse(lowering, op, source, wanted or row_major(rank))
    if is_hypersparse.constant is None:
        parts = b.choose(is_hypersparse, hypersparse, usual)
    else:
        parts = hypersparse() if is_hypersparse.constant else usual()
    result = PLAIN.unflatten(iter(parts), made)
    assert isinstance(result, Storage)
    return Storage(encoding or result.encoding, source.sizes, result.buffers)


def _is_hypersparse(lowering: FunctionLowering, op: Operation, source: Storage, wanted: Encoding) -> Value:
    """Whether the conversion should sort, as buckets or a workspace would have far more cells than it has entries."""
    b, tuning, held = lowering.b, lowering.shared.target.tuning, source.encoding
    # An array's op brings its own hint, and entries that come in order need neither buckets nor a workspace.
    is_in_order = held.is_sorted and held.dim_order == wanted.dim_order and not (held.is_blocked or wanted.is_blocked)
    if op.name.startswith("sparsa.") or is_in_order or held.is_dense or wanted.is_dense:
        return b.flag(False)
    if not wanted.levels[0].type.full:
        if op.name == "sparse_tensor.new":
            return b.flag(True)
        sizes = source.sizes
    else:
        # The result pays for its buckets itself. Only levels that lead both tensors are followed by a workspace.
        sizes = [source.sizes[dim] for dim in wanted.dim_order[1:] if held.dim_order[0] == wanted.dim_order[0]]
    extent = reduce(Value.max, sizes, b.constant(0))
    return (extent >= tuning.smallest_hypersparse_extent) & (extent > source.values.length * tuning.hypersparse_ratio)


def _conversion(
    lowering: FunctionLowering, op: Operation, given: Attribute, made: Attribute, hints: Mapping[str, Attribute]
) -> str:
    """The name of the function that converts between two types. The first use defines it."""
    encoding = types.encoding_of(made)
    key = (given, made, *hints.items(), encoding and checked_at(lowering.b, encoding))
    if key not in lowering.shared.definitions:
        name = lowering.shared.definitions[key] = lowering.outliner.fresh_name("convert")
        module = ModuleOp([])
        with function(module, name, [given], visibility="private") as (b, arguments):
            b.location = op.location
            b.op("func.return", b.results(b.op("sparse_tensor.convert", arguments, [made], attributes=hints)))
        stage_conversions(module, lowering.options, lowering.shared.target)
        assert module.body.block.first_op is not None
        FunctionLowering(replace(lowering.shared, convention=PLAIN)).lower_function(module.body.block.first_op)
    return lowering.shared.definitions[key]


def list_encoding(order: Sequence[int], is_sorted: bool) -> Encoding:
    """A list of entries with one array of coordinates for each dimension, in this order."""
    encoding = plain(coordinate_list(len(order)), order)
    return encoding if is_sorted else encoding.unsorted()


def listing(
    lowering: FunctionLowering, order: Sequence[int], sizes: Sequence[Value], element: Attribute
) -> Destination:
    """A list that takes entries in any order, with its dimensions in this one."""
    return Destination(list_encoding(order, False), sizes, element, lowering.shared.target.tuning, takes_any_order=True)
