"""Sparsa's exceptions. Each also derives from the built-in that NumPy would raise."""


class SparsaError(Exception):
    """The base of every error that Sparsa raises."""


class ArgumentError(SparsaError, ValueError):
    """An argument has the right type and a value that makes no sense."""


class ShapeError(ArgumentError):
    """Shapes that must agree do not."""


class FormatError(ArgumentError):
    """A format is malformed, or cannot hold the data."""


class StructureError(ArgumentError):
    """Position or coordinate buffers do not describe a tensor."""


class CoordinateError(StructureError, IndexError):
    """A coordinate lies outside the shape."""


class AxisError(ArgumentError, IndexError):
    """An axis does not exist."""


class OperandTypeError(SparsaError, TypeError):
    """An operand's type or dtype is not supported."""


class WidthError(FormatError, OverflowError):
    """A position or coordinate does not fit the width that the format fixes."""


class OutOfMemoryError(SparsaError, MemoryError):
    """Generated code could not allocate a buffer."""


class ExecutionError(SparsaError, RuntimeError):
    """A check in generated code failed."""


class CompileError(SparsaError, ValueError):
    """A program is malformed or uses something that Sparsa does not support."""
