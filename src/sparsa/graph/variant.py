"""The base of expressions and operations: immutable classes that compare, hash and print by their class and fields."""

from operator import itemgetter
from typing import Self, dataclass_transform


@dataclass_transform(frozen_default=True)
class Variant(tuple):
    """Declared, made and matched as a frozen dataclass is. Its `repr` is complete, since it keys the disk cache.

    It is the tuple of its class and its fields. Each new shape hashes and compares a whole program, which tuples
    do in C, and each dataclass would add over half a millisecond to `import sparsa`.
    """

    __match_args__ = ()

    def __init_subclass__(cls) -> None:
        for name in cls.__annotations__:
            cls.__match_args__ += (name,)  # pyright: ignore[reportAttributeAccessIssue]
            setattr(cls, name, property(itemgetter(len(cls.__match_args__))))

    def __new__(cls, *fields: object, **named: object) -> Self:
        if named:
            fields += tuple(named.pop(name) for name in cls.__match_args__[len(fields) :])
        assert len(fields) == len(cls.__match_args__) and not named, f"{cls.__name__} takes {cls.__match_args__}"
        return tuple.__new__(cls, (cls, *fields))

    def replace(self, **changes: object) -> Self:
        return type(self)(**dict(zip(self.__match_args__, self[1:])) | changes)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self[1:]))})"
