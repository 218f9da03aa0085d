"""Builds a sparse result that has one entry for each of an input's, in the same order.

Each chunk knows where its entries go, so all tasks append to the result itself.
"""

from sparsa.emit.nest import Nest
from sparsa.emit.parallel.partition import Partition
from sparsa.emit.sinks.append import open_append
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.storage import Storage

_NEVER_FULL = 1 << 62


def build_by_placing(nest: Nest, source: Storage) -> Storage:
    b, assembly, total = nest.b, nest.assembly(), source.entry_count()
    (group,) = assembly.groups
    assembly.check_count(group, total)
    roots = assembly.allocate(group.positions, assembly.roots + 1)
    buffers = [roots, *(assembly.allocate(part.field, part.length(total)) for part in group.parts)]
    partition = Partition(nest)
    with partition.each_task() as task, partition.each_chunk(task) as chunk:
        start, _ = nest.entries_of(source, chunk.window)
        first, count = assembly.parents_under(*partition.slab(chunk.window))
        if group.dense_above:
            b.fill(b.window(roots, first + 1, count), 0)
        with open_append(nest, Appender(assembly, [*buffers, start, b.constant(_NEVER_FULL)])) as sink:
            nest.run(sink, chunk.window)
        if group.dense_above:
            assembly.seal(roots, first, count, start, roots, first, start)
    partition.release()
    return assembly.finish(buffers, [total])
