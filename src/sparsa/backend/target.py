"""The machine that code is generated for."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bits(self) -> int:
        return 512 if self.has("avx512f") else 256 if self.has("avx2") else 128

    @property
    def has_masked_memory(self) -> bool:
        """Whether loads and stores of some lanes are single instructions."""
        return self.has("avx2")


@cache
def host() -> Target:
    """This machine, less the features whose names start with a word of `SPARSA_DISABLE_FEATURES`."""
    disabled = tuple(os.environ.get("SPARSA_DISABLE_FEATURES", "").replace(",", " ").split())
    features = [
        ("+" if is_present and not name.startswith(disabled) else "-") + name
        for name, is_present in sorted(llvm.get_host_cpu_features().items())
    ]
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), ",".join(features))
