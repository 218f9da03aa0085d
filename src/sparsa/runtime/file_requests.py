"""How generated code asks its host to read or write a tensor's file."""

from enum import IntEnum

DTYPES = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128
""".split()


class Action(IntEnum):
    """`OPEN` gives the sizes and the count. `READ` then fills buffers of that length."""

    OPEN = 0
    READ = 1
    WRITE = 2


class Request(IntEnum):
    """The words of a request. After the sizes come the addresses of each dimension's coordinates, and of the values."""

    ACTION = 0
    DTYPE = 1
    RANK = 2
    COUNT = 3
    SIZES = 4
    """For `OPEN`, the sizes that the program expects, with -1 for any."""
