"""What `sparsa opt` does to one program: parses it, runs passes, and prints it as MLIR, LLVM IR or assembly."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from sparsa.backend.target import Target
from sparsa.compiler import debug
from sparsa.compiler.lowering.module import COUNTS_REFERENCES
from sparsa.compiler.pipeline import bind_runtime, effort_of, to_assembly, to_llvm
from sparsa.compiler.plain.binding import bind_plain, complete_loops
from sparsa.ir.diagnostics import showing_source
from sparsa.ir.syntax import to_text
from sparsa.mlir.parsing import parse
from sparsa.mlir.pass_registry import PassCall, combined
from sparsa.mlir.pipeline import check_entry, defined_functions
from sparsa.mlir.programs.module import reads_small_files

_WHOLE_PIPELINE = ("sparsifier", "sparsification-and-bufferization")


@dataclass(frozen=True)
class OptJob:
    """The flags of `sparsa opt`, which `docs/opt.md` describes."""

    calls: Sequence[PassCall]
    target: Target
    emit: str = "mlir"
    entry: str | None = None
    is_generic: bool = False
    dumps_before: bool = False
    dumps_after: bool = False

    def output(self, text: str, filename: str) -> str:
        """What is printed for this program."""
        debug.level()  # Refuses a bad value even if no pass runs.
        module, calls = parse(text, filename), list(self.calls)
        entry = self.entry or ("main" if "main" in defined_functions(module) else None)
        check_entry(module, entry, filename)
        if self.emit != "mlir" and not any(call.name in _WHOLE_PIPELINE for call in calls):
            calls.append(PassCall("sparsifier", combined(calls), {}))
        with showing_source(text, filename):
            written = set(module.walk())
            for call in calls:
                if self.dumps_before:
                    self._dump(f"Before {call.name}", module)
                replace(call, entry=entry, has_small_files=reads_small_files(text)).run(module, self.target)
                if self.emit == "mlir" and COUNTS_REFERENCES in module.attributes:
                    bind_plain(module)
                if self.dumps_after:
                    self._dump(f"After {call.name}", module)
            if self.emit != "mlir":
                return self._translated(module)
            complete_loops(module, written)
            return to_text(module, self.is_generic)

    def _dump(self, moment: str, module: ModuleOp) -> None:
        print(f"// -----// IR Dump {moment} //----- //\n{to_text(module, self.is_generic)}", file=sys.stderr)

    def _translated(self, module: ModuleOp) -> str:
        for op in module.ops:
            # Nothing calls them, so LLVM would drop them.
            op.attributes["sparsa.visible"] = UnitAttr()
        bind_runtime(module)
        text = to_llvm(module, self.target).text
        return text if self.emit == "llvm" else to_assembly(text, self.target, effort_of(module))
