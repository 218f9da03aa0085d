"""The machine that code is generated for."""

import os
import sys
from dataclasses import dataclass, replace

import llvmlite.binding as llvm

from sparsa.backend.tuning import Tuning
from sparsa.errors import ArgumentError

_PROBE = "define <8 x i64> @f(<8 x i64> %x) { %y = mul <8 x i64> %x, %x \n ret <8 x i64> %y }"


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    tuning: Tuning

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_linux(self) -> bool:
        return "linux" in self.triple

    @property
    def vector_bits(self) -> int:
        return 512 if self.has("avx512f") else 256 if self.has("avx2") else 128

    @property
    def has_masked_memory(self) -> bool:
        """Whether loads and stores of some lanes are single instructions."""
        return self.has("avx2") or self.has("sve")


def _tuned(triple: str, cpu: str, features: str) -> Target:
    """The machine, with the tuning that suits it."""
    target = Target(triple, cpu, features, Tuning())
    if target.has("avx512f"):
        return replace(target, tuning=Tuning(summed_lanes=None))
    return target if target.is_x86 else replace(target, tuning=Tuning(smallest_streamed=None))


def _this_machine() -> Target:
    """The host, less the features whose names start with a word of `SPARSA_DISABLE_FEATURES`."""
    disabled = tuple(os.environ.get("SPARSA_DISABLE_FEATURES", "").replace(",", " ").split())
    features = [
        ("+" if is_present and not name.startswith(disabled) else "-") + name
        for name, is_present in sorted(llvm.get_host_cpu_features().items())
    ]
    return _tuned(llvm.get_process_triple(), llvm.get_host_cpu_name(), ",".join(features))


_host = _this_machine()


def host() -> Target:
    return _host


def tune_host(tuning: Tuning) -> None:
    """Gives the host another tuning. Code that this process has loaded already stays as it is."""
    global _host
    _host = replace(_host, tuning=tuning)


def named(triple: str | None = None, cpu: str | None = None, has_sve: bool = False) -> Target:
    """A machine to cross-compile for. What is not given is the host's, or generic for another architecture."""
    triple = triple or host().triple
    if not triple.startswith(("x86_64", "aarch64", "arm64")):
        raise ArgumentError(f"the target {triple!r} is not supported; use an x86_64 or aarch64 triple")
    if cpu in (None, "native") and triple == host().triple:
        target = host()
    else:
        target = _tuned(triple, cpu or "", _vector_features(triple, cpu or ""))
    return replace(target, features=f"{target.features},+sve".lstrip(",")) if has_sve and not target.is_x86 else target


def _vector_features(triple: str, cpu: str) -> str:
    """llvmlite cannot list a CPU's features, so this looks at the registers that LLVM uses for it."""
    if not cpu:
        return ""
    # LLVM ends the process on a CPU name that it does not know, so another process tries it.
    script = (
        "import sys, llvmlite.binding as llvm; llvm.initialize_all_targets(); llvm.initialize_all_asmprinters();"
        "machine = llvm.Target.from_triple(sys.argv[1]).create_target_machine(sys.argv[2]);"
        "print(machine.emit_assembly(llvm.parse_assembly(sys.argv[3])))"
    )
    import subprocess

    probe = subprocess.run([sys.executable, "-c", script, triple, cpu, _PROBE], capture_output=True, text=True)
    if probe.returncode or "not a recognized processor" in probe.stderr:
        raise ArgumentError(f"LLVM knows no CPU {cpu!r} for the target {triple!r}")
    registers = {"zmm": "+avx2,+avx512f", "vpmuludq\t%ymm": "+avx2", "z0.d": "+sve"}
    return next((features for register, features in registers.items() if register in probe.stdout), "")
