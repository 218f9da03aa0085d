"""Copies ranges of buffers, with threads if they are long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sparsa.backend.target import host
from sparsa.emit.iterate.cursor import Span
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value

_LANES = 8


class Share(NamedTuple):
    """One task of several, which takes its part of every range."""

    task: Value
    tasks: Value


@contextmanager
def sharing(elements: Value) -> Iterator[Share]:
    """Runs the body on as many threads as copying this many elements is worth."""
    b = elements.b
    tasks = (elements // host().tuning.copy_grain).min(b.call("sparsa.core.thread_count", (), [INDEX])[0]).max(1)
    with b.parallel(tasks) as task:
        yield Share(task, tasks)


def copy_range(
    share: Share, source: Value, span: Span, target: Value, base: Value, change: Callable[[Value], Value] | None = None
) -> None:
    """Copies a range of a buffer to `base`. Indices may also pass through `change`, and take another width."""
    b = source.b
    start, end = ((span[1] - span[0]) * edge // share.tasks for edge in (share.task, share.task + 1))
    first, base, count = span[0] + start, base + start, end - start
    if change is None and source.element_type == target.element_type:
        b.copy(b.window(source, first, count), b.window(target, base, count))
        return

    def shifted(index: Value) -> Value:
        return (change(index.to_index()) if change else index.to_index()).from_index(target.element_type)

    whole = count & -_LANES
    with b.for_(0, whole, _LANES) as number:
        b.store_vector(target, base + number, shifted(b.load_vector(source, first + number, _LANES)))
    with b.for_(whole, count, polls=False) as number:
        target[base + number] = shifted(source[first + number])
