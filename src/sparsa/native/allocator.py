"""Aligned buffers that count their references.

A call's context lists what the call has allocated, so that a failure anywhere can free it all.
Large buffers are kept for reuse, because fresh memory costs a page fault for every page. While there are
any, a sweeper thread gives those that nobody has reused for a second back to the system.
"""

import mmap
from enum import IntEnum

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.tuning import Tuning
from sparsa.ir.builder import Builder
from sparsa.ir.types import I32
from sparsa.ir.value import Value
from sparsa.native.machine import WORD, Words, address_of, c_call, c_function, c_string, global_words, returns
from sparsa.native.threads import spawn
from sparsa.runtime.abi import BORROWED, Context

ALIGNMENT = 64
LARGEST = 1 << 46
MOST_KEPT_BUFFERS = 64
SWEEP_MICROSECONDS = 500_000
MOST_IDLE_SWEEPS = 2

_LARGEST_PAGE = 64 << 10


class Header(IntEnum):
    """The words before a buffer's data."""

    REFERENCES = -1
    CAPACITY = -2
    BLOCK = -3
    NEXT = -4
    BACK = -5
    """The address of the word that points here, or 0 once the buffer has left its call's list."""
    KEPT_SINCE = -6
    """The number of sweeps when the buffer began to wait for reuse."""


class Kept(IntEnum):
    """The buffers that wait for reuse, oldest first."""

    LOCK = 0
    COUNT = 1
    BYTES = 2
    SWEEPS = 3
    HAS_SWEEPER = 4
    BUFFERS = 5


def _kept(b: Builder) -> Words:
    return global_words(b, "sparsa.core.kept", Kept.BUFFERS + MOST_KEPT_BUFFERS + 1)


def is_owned(owner: Value) -> Value:
    return owner.ne(0) & (owner & BORROWED).eq(0)


def restart(b: Builder) -> None:
    """After a fork, frees the kept buffers, or forgets them if another thread was changing the list.

    The child has no sweeper, and would have to copy each page that it reused.
    """
    kept = _kept(b)
    with b.when(kept[Kept.LOCK].ne(0)):
        kept[Kept.LOCK] = kept[Kept.COUNT] = kept[Kept.BYTES] = 0
    kept[Kept.HAS_SWEEPER] = 0
    c_call(b, "sparsa.core.give_back", kept[Kept.SWEEPS] + 1, result=None)


def unlist(data: Value) -> None:
    """Takes a buffer off its call's list. The caller holds the list's lock, or is its only thread."""
    header, b = Words(data), data.b
    back, following = header[Header.BACK], header[Header.NEXT]
    with b.when(back.ne(0)):
        Words(back)[0] = following
        with b.when(following.ne(0)):
            Words(following)[Header.BACK] = back
        header[Header.BACK] = 0


def define(module: ModuleOp, tuning: Tuning) -> None:
    _define_reuse(module, tuning)
    _define_sweeper(module)
    _define_allocate(module, tuning)
    _define_references(module)


def _define_reuse(module: ModuleOp, tuning: Tuning) -> None:
    with c_function(module, "sparsa.core.withdraw", 1) as (b, (slot,)):
        kept = _kept(b)
        data, count = kept[slot + Kept.BUFFERS], kept[Kept.COUNT] - 1
        place = kept.at(slot + Kept.BUFFERS)
        c_call(b, "memmove", place, place + WORD, (count - slot) * WORD)
        kept[Kept.COUNT] = count
        kept[Kept.BYTES] = kept[Kept.BYTES] - Words(data)[Header.CAPACITY]
        returns(data)

    with c_function(module, "sparsa.core.reuse", 1) as (b, (size,)):
        kept, data = _kept(b), b.variable(0)
        with kept.locked(Kept.LOCK):
            best, best_capacity = b.variable(-1), b.variable(size * 2)
            with b.for_(0, kept[Kept.COUNT]) as slot:
                capacity = Words(kept[slot + Kept.BUFFERS])[Header.CAPACITY]
                with b.when((capacity >= size) & (capacity <= best_capacity.get())):
                    best.set(slot)
                    best_capacity.set(capacity)
            with b.when(best.get() >= 0):
                data.set(c_call(b, "sparsa.core.withdraw", best.get()))
        returns(data.get())

    with c_function(module, "sparsa.core.recycle", 1) as (b, (data,)):
        kept, capacity = _kept(b), Words(data)[Header.CAPACITY]

        def is_full() -> Value:
            return (kept[Kept.COUNT] >= MOST_KEPT_BUFFERS) | (kept[Kept.BYTES] + capacity > tuning.most_kept_bytes)

        def keep() -> None:
            with kept.locked(Kept.LOCK):
                with b.while_(is_full):
                    _free(c_call(b, "sparsa.core.withdraw", 0))
                count = kept[Kept.COUNT]
                kept[count + Kept.BUFFERS] = data
                kept[Kept.COUNT] = count + 1
                kept[Kept.BYTES] = kept[Kept.BYTES] + capacity
                Words(data)[Header.KEPT_SINCE] = kept[Kept.SWEEPS]
                has_sweeper, kept[Kept.HAS_SWEEPER] = kept[Kept.HAS_SWEEPER], 1
            with b.when(has_sweeper.eq(0)), b.when(~spawn(b, "sparsa.core.sweep")):
                kept.publish(Kept.HAS_SWEEPER, 0)

        is_worth_keeping = (capacity >= tuning.smallest_kept) & (capacity <= tuning.most_kept_bytes // 2)
        b.branch(is_worth_keeping, keep, lambda: _free(data))


def _define_sweeper(module: ModuleOp) -> None:
    with c_function(module, "sparsa.core.give_back", 1) as (b, (sweep,)):
        # Frees the buffers that were kept before that sweep. It unmaps outside the lock, so that no call waits.
        kept, has_freed = _kept(b), b.variable(b.flag(False))
        is_done = b.variable(b.flag(False))
        with b.while_(lambda: ~is_done.get()):
            data = b.variable(0)
            with kept.locked(Kept.LOCK), b.when(kept[Kept.COUNT] > 0):
                with b.when(Words(kept[Kept.BUFFERS])[Header.KEPT_SINCE] < sweep):
                    data.set(c_call(b, "sparsa.core.withdraw", 0))
            is_done.set(data.get().eq(0))
            with b.when(data.get().ne(0)):
                _discard_pages(data.get())
                _free(data.get())
                has_freed.set(b.flag(True))
        # glibc also holds on to the buffers that the list had no room for.
        trim = address_of(b, "malloc_trim", is_optional=True)
        with b.when(has_freed.get() & trim.ne(0)):
            c_call(b, trim, 0, result=I32)

    with c_function(module, "sparsa.core.sweep", 1) as (b, _):
        kept, is_needed = _kept(b), b.variable(b.flag(True))
        with b.while_(is_needed.get):
            c_call(b, "usleep", b.constant(SWEEP_MICROSECONDS, I32), result=I32)
            c_call(b, "sparsa.core.give_back", kept.fetch_add(Kept.SWEEPS, 1) + 1 - MOST_IDLE_SWEEPS, result=None)
            with kept.locked(Kept.LOCK):
                is_needed.set(kept[Kept.COUNT] > 0)
                kept[Kept.HAS_SWEEPER] = is_needed.get().to_index()
        returns(b.constant(0))


def _discard_pages(data: Value) -> None:
    """`free` alone leaves the pages of a buffer inside the heap resident."""
    b, first = data.b, (data + (_LARGEST_PAGE - 1)) & -_LARGEST_PAGE
    end = (data + Words(data)[Header.CAPACITY]) & -_LARGEST_PAGE
    c_call(b, "madvise", first, (end - first).max(0), b.constant(mmap.MADV_DONTNEED, I32), result=I32)


def _free(data: Value) -> None:
    c_call(data.b, "free", Words(data)[Header.BLOCK], result=None)


def _free_all_kept(b: Builder) -> None:
    kept = _kept(b)
    with kept.locked(Kept.LOCK), b.while_(lambda: kept[Kept.COUNT] > 0):
        _free(c_call(b, "sparsa.core.withdraw", 0))


def _define_allocate(module: ModuleOp, tuning: Tuning) -> None:
    with c_function(module, "sparsa.core.fresh", 2) as (b, (size, zeroed)):
        returns(_fresh(b, size, zeroed.ne(0), tuning))

    with c_function(module, "sparsa.core.allocate", 3, public=True) as (b, (call, size, zeroed)):
        context, data = Words(call), b.variable(0)
        is_possible, is_zeroed = size.within(LARGEST), zeroed.ne(0)
        with b.when(is_possible & (size >= tuning.smallest_kept) & ~(is_zeroed & (size > tuning.largest_cleared))):
            data.set(c_call(b, "sparsa.core.reuse", size))
            with b.when(data.get().ne(0) & is_zeroed):
                c_call(b, "memset", data.get(), b.constant(0, I32), size)
        with b.when(is_possible & data.get().eq(0)):
            data.set(c_call(b, "sparsa.core.fresh", size, zeroed))
            with b.when(data.get().eq(0)):
                _free_all_kept(b)
                data.set(c_call(b, "sparsa.core.fresh", size, zeroed))

        def enlist() -> None:
            header = Words(data.get())
            header[Header.REFERENCES] = 1
            header[Header.BACK] = context.at(Context.ALLOCATIONS)
            with context.locked(Context.LOCK):
                following = header[Header.NEXT] = context[Context.ALLOCATIONS]
                with b.when(following.ne(0)):
                    Words(following)[Header.BACK] = header.at(Header.NEXT)
                context[Context.ALLOCATIONS] = data.get()

        failure = "OutOfMemoryError:a kernel could not allocate a buffer for its result or workspace"
        b.branch(data.get().ne(0), enlist, lambda: context.publish(Context.STATUS, c_string(b, failure)))
        returns(data.get())


def _fresh(b: Builder, size: Value, is_zeroed: Value, tuning: Tuning) -> Value:
    # Room for the header and for alignment, and to read one vector from an empty buffer.
    total, block, data = size + 3 * ALIGNMENT, b.variable(0), b.variable(0)
    b.branch(is_zeroed, lambda: block.set(c_call(b, "calloc", total, 1)), lambda: block.set(c_call(b, "malloc", total)))
    with b.when(block.get().ne(0)):
        if hasattr(mmap, "MADV_HUGEPAGE"):
            with b.when(size >= tuning.smallest_on_huge_pages):
                page = block.get() & -mmap.PAGESIZE
                c_call(b, "madvise", page, block.get() + total - page, b.constant(mmap.MADV_HUGEPAGE, I32), result=I32)
        data.set((block.get() + (2 * ALIGNMENT - 1)) & -ALIGNMENT)
        header = Words(data.get())
        header[Header.BLOCK], header[Header.CAPACITY] = block.get(), size
    return data.get()


def _define_references(module: ModuleOp) -> None:
    with c_function(module, "sparsa.core.retain", 2, public=True) as (b, (_, owner)):
        with b.when(is_owned(owner)):
            Words(owner).fetch_add(Header.REFERENCES, 1)

    with c_function(module, "sparsa.core.release", 2, public=True) as (b, (call, owner)):
        with b.when(is_owned(owner)), b.when(Words(owner).fetch_add(Header.REFERENCES, -1).eq(1)):
            with Words(call).locked(Context.LOCK):
                unlist(owner)
            c_call(b, "sparsa.core.recycle", owner, result=None)

    with c_function(module, "sparsa.core.resize", 5, public=True) as (b, (call, owner, data, old_size, size)):
        result = b.variable(0)
        with b.when(owner.eq(data) & is_owned(owner)):
            header = Words(owner)
            spare = header[Header.CAPACITY] - size
            # A buffer that would be mostly spare moves, so that a result holds little more than it needs.
            fits = (size >= 0) & spare.within(size + mmap.PAGESIZE)
            result.set(b.select(fits & header[Header.REFERENCES].eq(1), owner, 0))
        with b.when(result.get().eq(0)):
            result.set(c_call(b, "sparsa.core.allocate", call, size, 0))
            with b.when(result.get().ne(0)):
                c_call(b, "memmove", result.get(), data, old_size.min(size))
                c_call(b, "sparsa.core.release", call, owner, result=None)
        returns(result.get())
