"""Divides many numbers by one that is not known until the kernel runs."""

from sparsa.ir.value import Value

_EXACT_BELOW = 2.0**50
"""(x + 1/2) / d lies at least 1/(2d) from a whole number, and below this, two roundings move it by less."""


class Divisor:
    """A product with the reciprocal takes a fraction of a division's time. `bound`, an f64, exceeds each dividend."""

    def __init__(self, value: Value, bound: Value) -> None:
        self.b, self.value = value.b, value
        if value.constant is None:
            self._reciprocal = self.b.constant(1.0, bound.type) / value.to_float()
            self._is_exact = bound < _EXACT_BELOW

    def divide(self, dividend: Value) -> tuple[Value, Value]:
        """The quotient and the remainder."""
        if self.value.constant is not None:
            quotient = dividend // self.value
        else:
            result = self.b.variable(0)
            self.b.branch(
                self._is_exact,
                lambda: result.set(((dividend.to_float() + 0.5) * self._reciprocal).float_to_index()),
                lambda: result.set(dividend // self.value),
            )
            quotient = result.get()
        return quotient, dividend - quotient * self.value
