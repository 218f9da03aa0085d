"""A `Plan`: every decision about one kernel, as a small printable value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from typing import Any

from sparsa.backend.tuning import Tuning
from sparsa.kernel.space import Space


class Method(Enum):
    """How the result is written."""

    DENSE = "stored in place"
    SHARED = "stored in place, sharing an operand's pattern"
    APPEND = "appended in order"
    EXPAND = "gathered in a dense workspace"
    COLLECT = "collected and sorted"
    SCATTER = "counted, then scattered"


@dataclass(frozen=True)
class Output:
    method: Method
    cell_depth: int
    """How many loops it takes to know which entry of the result is meant. The rest only reduce."""
    is_once: bool
    """Those loops reach no entry twice."""
    ordered_levels: int = 0
    """How many leading levels of the result the loops deliver in order."""
    ordered_depth: int = 0
    """How many loops that takes."""
    covers: bool = False
    """The loops reach every value of the result once, so it needs no clearing."""
    pattern: int = 0
    """With `SHARED`, the input whose pattern the result has."""
    expands_from: float | None = None
    """With `COLLECT`, a dense workspace is used after all if there is this much work for each of its entries."""
    block_levels: int = 0
    """How many dense levels at the end a workspace takes in whole blocks."""
    block_depth: int = 0
    """How many loops choose such a block, if those inside them stay within it. They store in place."""
    cuts_blocks: bool = False
    """With `EXPAND`, the blocks are the inputs' and not the result's, which takes them row by row."""
    sorts_buckets: bool = False
    """With `SCATTER`, a bucket's entries may arrive out of order or twice."""
    slab: int | None = None
    """One step of the outermost loop is this many coordinates of the result's first level."""
    place_source: int | None = None
    """With `APPEND`, the input whose entries are the result's, one for one and in order."""
    bucket_source: tuple[int, int] | None = None
    """With `SCATTER`, the input and level whose stored coordinates are exactly the buckets of all entries."""


class Tail(Enum):
    """How a vector loop takes what is left after its whole strips."""

    SCALAR = "one by one"
    MASKED = "in a vector whose other lanes touch no memory"
    OVERLAPPED = "the two halves of a strip overlap as far as it is too wide"
    OVERREAD = "in a vector that runs into the next segment, whose lanes a reduction then drops"


@dataclass(frozen=True)
class Vectors:
    """A loop runs in strips of each of `widths` in turn, and then takes its tail."""

    variable: int
    lanes: int
    widths: tuple[int, ...]
    tail: Tail = Tail.SCALAR
    samples_lengths: bool = False
    """A walk takes its tails one by one, unless a sample shows many segments whose lengths keep changing."""
    keeps_lanes: bool = False
    """The lanes of a reduction are merged after the reducing loops around it, and not after each run."""
    gathers: bool = False
    """Indirect accesses are gather and scatter ops, not one scalar access a lane."""
    has_narrow_offsets: bool = False
    """Those take 32-bit offsets."""
    has_narrow_masks: bool = True
    """Masks come from comparing 32-bit lane numbers."""
    streams_from: int | None = None
    """A dense result of this many bytes is written past the caches."""
    is_lockstep: bool = False
    """Each strip is one slice of a sliced level, whose lanes the loop inside walks together."""

    @property
    def has_scalar_tails(self) -> bool:
        """Whether more than the last few segments of a buffer may take their tails one by one."""
        return self.samples_lengths or self.tail not in (Tail.MASKED, Tail.OVERREAD)


@dataclass(frozen=True)
class Unroll:
    """`factor` steps of a loop run as one.

    With loops inside, the steps are jammed: they share the next loop. Steps of an innermost loop all read before any
    writes, or if they reduce, are merged with each other before they join the total.
    """

    factor: int
    is_whole: bool = False
    """The factor is the loop's extent."""
    shortest: int = 0
    """A segment with fewer entries is walked step by step."""


@dataclass(frozen=True)
class Threads:
    """The outermost loop is cut into chunks of equal weight."""

    grain: float
    """The least work that is worth a thread."""
    chunk_work: float
    """The least work that is worth a chunk."""
    point_cost: float = 1.0
    """The work of one point of the iteration space; that of one stored entry is 1."""
    is_private: bool = False
    """Each thread needs its own copy of something as large as the result, and fixed chunks."""
    work_per_private_entry: float = 0.0
    """What a task must have to do for each entry of a buffer that it needs for itself."""
    merging: Vectors | None = None
    """How private results are merged."""


@dataclass(frozen=True)
class Prefetch:
    """What an input's coordinates on `level` will address is fetched `distance` positions early."""

    operand: int
    level: int
    distance: int
    rows_of: tuple[int, ...] = ()
    """The inputs whose rows the coordinates select. With none, they select the result's buckets."""
    lines: int = 1
    """How many cache lines of each row."""


@dataclass(frozen=True)
class Merges:
    """How a loop walks several levels."""

    gallops: bool = False
    """Intersections skip ahead by searching, since their sides may differ much in length."""
    picks_sides: bool = False
    """A loop with tables compares its segments' lengths each time, and gallops instead where they differ much."""
    speculates: bool = False
    """The innermost loop runs its body without first asking whether it has a result."""
    shares_prefixes: bool = False
    """Segments of one length are first walked side by side, for as long as their coordinates agree."""
    branches_when_regular: bool = False
    """A merge of two segments takes branches if they are as long as the last two were."""
    takes_blocks_apart: bool = False
    """A merge of two levels over dense blocks gets the same separate cases as an innermost one."""


@dataclass(frozen=True)
class Plan:
    space: Space = field(repr=False)
    order: tuple[int, ...]
    output: Output
    tuning: Tuning = field(repr=False)
    searched: frozenset[tuple[int, int]] = frozenset()
    """Pairs of an input and a level that are looked up, though they could be walked."""
    indexed: frozenset[tuple[int, int]] = frozenset()
    """Those of them that are looked up in a table of positions, filled when another segment comes up."""
    collapsed: tuple[int, ...] = ()
    """The innermost loops, if the one around them steps through a list of entries and binds them too."""
    unrolls: Mapping[int, Unroll] = field(default_factory=dict)
    """By the loops' variables."""
    merges: Merges = Merges()
    vectors: Vectors | None = None
    threads: Threads | None = None
    prefetch: Prefetch | None = None
    inner_threads: int | None = None
    """The depth of a loop, other than the outermost, that is shared out evenly each time it runs."""
    contracts: bool = False
    """A product and the sum that takes it may be rounded once."""
    flat: Plan | None = None
    """The same work as one dense loop over stored values, when no coordinate matters."""

    @property
    def innermost(self) -> int:
        """The depth of the last loop that steps by itself."""
        return len(self.order) - len(self.collapsed) - 1

    @property
    def may_be_large(self) -> bool:
        """Whether the kernel is worth the forms that take longer to compile."""
        points = self.space.static_points()
        return points is None or points >= self.tuning.fewest_large_points

    @property
    def summary(self) -> str:
        """The main decisions, on one line."""
        if self.flat is not None:
            return f"over the stored values: {self.flat.summary}"
        loops = [f"d{variable}" for variable in self.order]
        if self.vectors is not None:
            widths = "/".join(map(str, self.vectors.widths))
            loops[self.order.index(self.vectors.variable)] += f" (vectors of {widths})"
        for variable, unroll in self.unrolls.items():
            loops[self.order.index(variable)] += f" (unrolled by {unroll.factor})"
        if self.threads is not None:
            loops[0] += " (threads, each with a private result)" if self.threads.is_private else " (threads)"
        if self.inner_threads is not None:
            loops[self.inner_threads] += " (threads)"
        if self.collapsed:
            loops[self.innermost :] = [" with ".join(loops[self.innermost :])]
        return f"loops {', '.join(loops) or 'none'}; result {self.output.method.value}"

    def __str__(self) -> str:
        """The summary, and then a line for each decision that is not at its default."""
        decisions = _decisions(self.flat or self)
        return "\n  ".join([self.summary, *(f"{name}: {_text(value)}" for name, value in decisions.items())])


def _decisions(record: Any) -> dict[str, object]:
    given = {x.name: getattr(record, x.name) for x in fields(record) if x.repr and getattr(record, x.name) != x.default}
    return {name: value for name, value in given.items() if value != {}}


def _text(value: object) -> str:
    if is_dataclass(value):
        return ", ".join(name if x is True else f"{name}={_text(x)}" for name, x in _decisions(value).items())
    if isinstance(value, Mapping):
        return "; ".join(f"d{variable} {_text(x)}" for variable, x in value.items())
    if isinstance(value, Enum):
        return value.name.lower()
    return str(sorted(value) if isinstance(value, frozenset) else value)
