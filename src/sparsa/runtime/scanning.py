"""What the generated scanner of numbers and its caller agree on.

`scan(text, columns, powers, numbers, undecided)` takes at least 8 bytes that end with a newline; a `Spelling`, a least
and a greatest value for each column; and `powers_of_ten`. It writes 64 bits for each word to `numbers`, and to
`undecided` the number, start and end of each word that it leaves to the caller. It gives the lengths of those two, the
number of lines, and how many of them have words, but not one for each column.
"""

from enum import IntEnum
from functools import cache

import numpy as np

WORD_ENDINGS = b" \t\v\f\r\n%#"
LARGEST_POWER = 330


class Spelling(IntEnum):
    REAL = 0
    INTEGER = 1
    """Also as `1e+05` or `1.0`."""
    DIGITS = 2


@cache
def powers_of_ten() -> np.ndarray:
    """From `-LARGEST_POWER` up, each power's leading 64 bits, rounded down, and the power of two that scales those."""
    rows, fraction_bits = [], 4 * LARGEST_POWER
    for power in range(-LARGEST_POWER, LARGEST_POWER + 1):
        scaled = (10 ** max(power, 0) << fraction_bits) // 10 ** max(-power, 0)
        excess = scaled.bit_length() - 64
        rows += [(scaled >> excess) - (1 << 64), excess - fraction_bits]
    return np.array(rows, np.int64)
