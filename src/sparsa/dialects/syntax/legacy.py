"""Upgrades the spellings of 2022 and 2023."""

from xdsl.dialects.builtin import ModuleOp

SPELLINGS = {}


def upgrade(module: ModuleOp) -> None:
    pass
