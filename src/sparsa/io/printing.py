"""Prints blocks of numbers. orjson gives each the fewest digits that read back as the same number."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import orjson

from sparsa.compiler.loading import load_routine
from sparsa.runtime.calls import NativeFunction
from sparsa.runtime.linker import EntryResult

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_LONGEST_WORD = 32
"""In bytes, with its separator. The longest number, such as -2.2250738585072014e-308, has 24."""


def _words(numbers: np.ndarray) -> bytes:
    """The numbers, each followed by a comma."""
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    if numbers.dtype.kind == "f" and not (is_finite := np.isfinite(numbers)).all():
        # JSON has one word for them all.
        return text.replace(b"null", b"%f") % tuple(numbers[~is_finite].tolist())
    return text


def _define_interleave(module: ModuleOp) -> None:
    """`(words, starts, line count, text)` moves a word from each start to each line, and gives the text's length."""
    from sparsa.ir import types
    from sparsa.ir.builder import function

    inputs = [types.memref(types.I8), types.memref(types.INDEX), types.INDEX, types.memref(types.I8)]
    with function(module, "run", inputs, "sparsa.entry") as (b, (words, starts, line_count, text)):
        length = b.variable(0)
        with b.for_(0, line_count, polls=False):
            with b.for_(0, starts.length, polls=False) as column:
                # What is moved beyond the word's end is overwritten by the next one.
                word = b.load_vector(words, starts[column], _LONGEST_WORD)
                b.store_vector(text, length.get(), word)
                commas = b.value("vector.bitcast", (word.eq(ord(",")),), types.vector(types.integer(_LONGEST_WORD), 1))
                size = b.lane(commas, 0).to_index().convert("math.cttz", types.INDEX) + 1
                starts[column] += size
                length.add(size)
                text[length.get() - 1] = ord(" ")
            text[length.get() - 1] = ord("\n")
        b.op("func.return", [length.get()])


@cache
def _interleave() -> NativeFunction:
    return load_routine("interleave words", _define_interleave, (EntryResult(None),))


def format_lines(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The bytes of one line for each row of the columns, which are not empty."""
    parts = [_words(column) for column in columns]
    words = np.frombuffer(b"".join([*parts, bytes(_LONGEST_WORD)]), np.uint8)
    starts, text = np.cumsum([0, *map(len, parts[:-1])], dtype=np.int64), np.empty_like(words)
    return text[: _interleave()(words, starts, len(columns[0]), text)]
