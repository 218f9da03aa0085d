"""The generated scanner against Python's own reading of numbers."""

import random
from decimal import Decimal, localcontext

import numpy as np
from test_parsers import SCALE

from sparsa.io import bulk
from sparsa.io.columns import Column, value_columns
from sparsa.io.errors import Malformed

(REAL,) = value_columns(np.dtype(np.float64))


def test_reals_are_rounded_correctly(monkeypatch):
    rng = np.random.default_rng(0)
    values = np.concatenate([np.frombuffer(rng.bytes(16_000 * SCALE)), rng.random(2000), 2.0 ** np.arange(-1074, 1024)])
    values = values[abs(values) < 1.7e308].tolist()
    words = [format(value, style) for value in values for style in ("", ".3e", ".17g", ".18e", ".25e")]
    with localcontext(prec=800):
        ties = [(Decimal(value) + Decimal(np.nextafter(value, 0))) / 2 for value in values[::3]]
        words += [format(tie, style) for tie in ties for style in (".17e", ".18e", ".19e", ".30e", "e")]
    words += "0 -0 0e999 1e-400 1e400 1.7976931348623158e308 1.7976931348623159e308 9007199254740993 .5 5.".split()
    left = []
    monkeypatch.setattr(Column, "parse", lambda _, word: left.append(word) or float(word))
    (parsed,), lines = bulk.parse_block("\n".join(words).encode(), [REAL])
    assert lines == len(words) > 3 * len(left)
    np.testing.assert_array_equal(parsed.copy().view(np.int64), np.array(list(map(float, words))).view(np.int64))


def test_any_word_is_read_as_its_column_reads_it():
    rng = random.Random(0)
    pieces = [*"0011259..+-eEdD:/_x\0", "00000000", "12345678", "9223372036854775807", "e18", "e-1", "inf", "\xf9"]
    integers = [value_columns(np.dtype(dtype), only)[0] for dtype in ("i8", "u8", "i4") for only in (False, True)]
    for _ in range(4000 * SCALE):
        word = "".join(rng.choices(pieces, k=rng.randint(1, 5))).encode("latin-1")
        column = rng.choice([REAL] * 3 + integers)
        scanned = bulk.parse_block(word, [column])
        try:
            expected = column.parse(word)
        except Malformed:
            expected = None
        assert repr(scanned and scanned[0][0].item()) == repr(expected), (word, column)
