"""Results whose every value has a known position: dense ones, and those with an operand's pattern.

for i, j:  values[position(i, j)] = compute(the start value, or what is there)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from xdsl.ir import Attribute

from sparsa.emit.iterate.coiteration import part_of
from sparsa.emit.iterate.searching import plus_duplicate
from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.parallel.partition import Partition
from sparsa.emit.scope import Scope
from sparsa.emit.storage import Storage, checked_product, linearize, product
from sparsa.emit.vector import lanes
from sparsa.emit.vector.lanes import Index, Lanes
from sparsa.emit.vector.strips import strips
from sparsa.ir import types
from sparsa.ir.control_flow import Variable
from sparsa.ir.value import Value
from sparsa.kernel.kernel import allows_duplicates
from sparsa.kernel.plan import Method


@dataclass(frozen=True)
class Store(Sink):
    values: Value
    position: Callable[[Scope], Index]
    start: Value | None
    """What an entry holds before it is reached, if it is reached only once."""
    has_any: Variable | None = None
    streams: Value | None = None
    """Whether whole vectors go past the caches."""
    blank: Value | None = None
    """What an entry that nothing contributes to holds, if not what it started from."""
    sums: bool = False
    """Loops add into each entry, and so give back its start if they find nothing."""
    adds_duplicates: bool = False
    """A value for an entry that has one already comes from a duplicate in an input."""

    @property
    def overwrites(self) -> bool:
        return self.start is not None

    def update(self, scope: Scope, compute: Compute) -> None:
        position = self.position(scope)
        previous = lanes.load(self.values, position) if self.start is None else self.start
        value, present = compute(previous)
        b = value.b
        if self.adds_duplicates and self.start is None:
            value = plus_duplicate(previous, value)
        if not self.sums or self.start is None:
            value = b.select(present, value, previous if self.blank is None else self.blank)
        value = _rounded(value, self.values.element_type)
        is_line = isinstance(position, Lanes) and position.count * types.bit_width(self.values.element_type) >= 512
        if self.streams is None or not is_line:
            lanes.store(self.values, position, value)
        else:
            store = partial(lanes.store, self.values, position, value)
            b.branch(self.streams, partial(store, streams=True), store)
        if self.has_any is not None:
            self.has_any.set(self.has_any.get() | present)


def store_in_block(nest: Nest, values: Value, block: Value, levels: slice) -> tuple[Store, Variable]:
    """Updates the cells of one block of `values`, which these levels span. The variable says whether any got a term."""

    def position(scope: Scope) -> Index:
        return linearize(nest.indices(scope, levels), nest.level_sizes[levels], block)

    has_any = nest.b.variable(nest.b.flag(False))
    return Store(values, position, None, has_any, adds_duplicates=_meets_duplicates(nest)), has_any


def _meets_duplicates(nest: Nest) -> bool:
    kernel = nest.kernel
    is_plain_write = nest.evaluator.merges_duplicates and kernel.body.previous is None
    return is_plain_write and any(allows_duplicates(access.encoding) for access in kernel.inputs)


def build_in_place(nest: Nest, initial: Value | Storage, rounded_to: Attribute | None = None) -> Storage:
    """`initial` is a value for all entries, or a tensor that the result may overwrite.

    Values can be stored `rounded_to` a narrower type if they start from one value, and no entry is reached twice.
    """
    b, output, threads = nest.b, nest.plan.output, nest.plan.threads
    if output.method is Method.SHARED:
        pattern = nest.inputs[output.pattern]
        indices, size = [b.share(buffer) for buffer in pattern.buffers[:-1]], pattern.values.length
    else:
        indices, size = [], checked_product(b, nest.level_sizes)

    def position(scope: Scope) -> Index:
        if output.method is Method.SHARED:
            return scope.places[output.pattern].position
        return linearize(nest.indices(scope), nest.level_sizes, b.constant(0))

    start = initial if isinstance(initial, Value) else None
    element = rounded_to or nest.kernel.output.element
    fill = None if output.covers or start is None else _rounded(start, element)
    is_private = threads is not None and threads.is_private
    fills_slabs = threads is not None and not is_private and output.slab is not None
    if isinstance(initial, Storage):
        values = initial.values
    else:
        values = b.alloc(element, size, None if fills_slabs or is_private else fill)
    partition = Partition(nest, size)
    if is_private:
        _reduce_privately(nest, partition, values, position, start)
    else:
        streams = None if start is None else _streams(nest, size, element)
        combiner = nest.kernel.body.combiner
        is_sum = nest.plan.contracts and combiner is not None and combiner.merge == "arith.addf"
        sums = is_sum and output.cell_depth <= nest.plan.innermost
        with partition.each_task() as task, partition.each_chunk(task) as chunk:
            if fills_slabs and fill is not None:
                (first, end), each = partition.slab(chunk.window), product(b, nest.level_sizes[1:])
                b.fill(b.window(values, first * each, (end - first) * each), fill)
            once, adds = start if output.is_once else None, _meets_duplicates(nest)
            sink = Store(values, position, once, streams=streams, sums=sums, adds_duplicates=adds)
            nest.run(sink, chunk.window)
    partition.release()
    return Storage(nest.encoding, nest.sizes, (*indices, values))


def _rounded(value: Value, element: Attribute) -> Value:
    is_wider = value.type != element and (value.lanes is None or value.element_type != element)
    return value.convert("arith.truncf", element) if is_wider else value


def _streams(nest: Nest, size: Value, element: Attribute) -> Value | None:
    """Rows must start on cache lines. Claiming the next chunk fences the stores."""
    vectors, element_bytes = nest.plan.vectors, types.bit_width(element) // 8
    if vectors is None or vectors.streams_from is None or nest.plan.threads is None:
        return None
    return (size * element_bytes >= vectors.streams_from) & (nest.level_sizes[-1] * element_bytes % 64).eq(0)


def _reduce_privately(
    nest: Nest, partition: Partition, values: Value, position: Callable[[Scope], Index], start: Value | None
) -> None:
    """The first task works on the result and each other one on a copy. They are merged in order."""
    b, evaluator, element = nest.b, nest.evaluator, values.element_type
    copies = b.alloc(types.memref(element), partition.tasks)
    with partition.each_task() as task:
        own = b.variable(values)
        b.branch(
            task.eq(0),
            lambda: start is not None and b.fill(values, start),
            lambda: own.set(b.alloc(element, values.length, evaluator.neutral())),
        )
        copies[task] = own.get()
        with partition.each_chunk(task) as chunk:
            nest.run(Store(own.get(), position, None), chunk.window)
    with b.when(partition.tasks > 1):
        assert nest.plan.threads is not None
        parts = partition.parts_for(values.length)
        with b.parallel(parts) as part, b.for_(1, partition.tasks) as other:
            copy, (first, end) = copies[other], part_of(b.constant(0), values.length, part, parts)
            for strip in strips(first, end, nest.plan.threads.merging):
                with strip as index:
                    lanes.store(values, index, evaluator.merge(lanes.load(values, index), lanes.load(copy, index)))
        with b.bookkeeping(), b.for_(1, partition.tasks) as other:
            b.dealloc(copies[other])
    b.dealloc(copies)
