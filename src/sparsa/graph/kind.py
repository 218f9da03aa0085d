"""All that a kernel may depend on about one operand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np

from sparsa.backend.target import host
from sparsa.errors import OperandTypeError
from sparsa.formats.encoding import Encoding

INT32_LIMIT = (1 << 31) - 1

_DTYPES = frozenset(
    """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128
    """.split()
)


@dataclass(frozen=True, eq=False)
class Kind:
    """An array's type. Made by `kind_of` alone, so kinds compare by identity. An ndarray has no encoding."""

    encoding: Encoding | None
    dtype: np.dtype
    ndim: int
    is_ragged: bool = False
    """Some block size does not divide its extent."""
    is_hypersparse: bool = False
    """A sparse level's extent is many times the number of entries."""
    needs_64_bits: bool = False
    """Some extent is past 32-bit coordinates."""
    is_canonical: bool = True
    """The entries are sorted and distinct, as they are in every array that users see."""

    @cached_property
    def stored(self) -> Encoding | None:
        """The encoding with the properties that the buffers really have."""
        encoding = self.encoding
        if encoding is None:
            return None
        if not self.is_canonical:
            return encoding.unsorted()
        types = [replace(x.type, ordered=True, unique=not encoding.has_runs(n)) for n, x in enumerate(encoding.levels)]
        return encoding.with_types(types)

    @cached_property
    def is_sparse(self) -> bool:
        return self.encoding is not None and not self.encoding.is_dense

    @cached_property
    def has_padding(self) -> bool:
        """Whether the buffers hold cells that are no entries."""
        return self.is_ragged or (self.encoding is not None and self.encoding.is_padded)


@cache
def checked_dtype(dtype: np.dtype) -> np.dtype:
    """The native form of a dtype that kernels can compute with."""
    if dtype.name not in _DTYPES:
        raise OperandTypeError(f"the dtype {dtype} is not supported; use one of {', '.join(sorted(_DTYPES))}")
    return np.dtype(dtype.name) if dtype.kind != "V" else dtype


def real_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


_interned = cache(Kind)


def kind_of(
    encoding: Encoding | None, dtype: np.dtype, shape: Sequence[int] | int, entries: int = 0, is_canonical: bool = True
) -> Kind:
    """The kind of an array with this many entries. With a rank for `shape`, of one whose sizes are unremarkable."""
    if encoding is None or isinstance(shape, int):
        return _interned(encoding, dtype, shape if isinstance(shape, int) else len(shape), False, False, False, True)
    extent, is_listed, is_ragged, needs_64_bits = _traits(encoding, tuple(shape))
    tuning = host().tuning
    smallest = tuning.smallest_without_dense_levels if is_listed else tuning.smallest_hypersparse_extent
    is_hypersparse = extent > smallest and extent > tuning.hypersparse_ratio * entries
    return _interned(encoding, dtype, len(shape), is_ragged, is_hypersparse, needs_64_bits, is_canonical)


@lru_cache(maxsize=1024)
def _traits(encoding: Encoding, shape: tuple[int, ...]) -> tuple[int, bool, bool, bool]:
    """The longest sparse level's extent; whether no level is dense; `is_ragged`; and `needs_64_bits`."""
    extent = max((level.size(shape) for level in encoding.levels if not level.type.full), default=0)
    is_ragged = any(level.modulus and shape[level.dim] % level.modulus for level in encoding.levels)
    is_listed = len(shape) > 1 and not any(level.type.full for level in encoding.levels)
    return extent, is_listed, is_ragged, max(shape, default=0) > INT32_LIMIT


class Signature:
    """All that the description of an operation may depend on about a sparse array. Compares by identity."""

    __slots__ = ("is_filled", "kind", "shape")

    def __init__(self, kind: Kind, shape: tuple[int, ...], is_filled: bool) -> None:
        """`is_filled` says that the fill value is not zero."""
        self.kind, self.shape, self.is_filled = kind, shape, is_filled


signature_of = lru_cache(maxsize=1 << 14)(Signature)
