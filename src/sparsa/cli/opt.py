"""`sparsa opt`: runs passes on a program and prints the result, as `mlir-opt` does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO

import click

from sparsa.cli.pass_options import HARMLESS, normalized, option_values, pipeline_passes
from sparsa.errors import SparsaError

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.ir import Operation

    from sparsa.backend.target import Target
    from sparsa.mlir.pass_registry import PassCall

_SEPARATOR = "// -----"
_PIPELINES = ("sparsifier", "sparse-compiler")


class _Opt(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Every long flag that is not the command's own names a pass, and their order matters."""
        own = {name for parameter in self.get_params(ctx) for name in parameter.opts}
        passes, rest, words = [], [], iter(normalized(args))
        for word in words:
            flag, has_value, value = word.partition("=")
            if flag in ("--pass-pipeline", "-p"):
                passes += pipeline_passes(value if has_value else next(words, ""))
            elif flag.startswith("--") and flag not in own and word != "--":
                passes.append((flag[2:], value))
            else:
                rest += [flag, value] if flag == "-o" and has_value else [word]
        ctx.obj = passes
        return super().parse_args(ctx, rest)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from sparsa.mlir.pass_registry import PASSES

        with formatter.section('Passes, which run in order and take options as --PASS="NAME=VALUE ..."'):
            formatter.write_dl([(f"--{name}", entry.summary) for name, entry in PASSES.items()], col_max=36)


@dataclass(frozen=True)
class _Job:
    calls: Sequence[PassCall]
    target: Target
    emit: str
    is_generic: bool
    dumps: Sequence[str]
    entry: str | None

    def output(self, text: str, filename: str) -> str:
        from sparsa.ir.diagnostics import showing_source
        from sparsa.ir.syntax import to_text
        from sparsa.mlir.parsing import parse
        from sparsa.mlir.pipeline import check_entry
        from sparsa.mlir.programs.module import reads_small_files

        module = parse(text, filename)
        entry = self.entry or ("main" if any(map(_is_main, module.walk())) else None)
        if entry is not None:
            check_entry(module, entry, filename)
        with showing_source(text, filename):
            for call in self.calls:
                self._dump("Before", call, module)
                replace(call, entry=entry, has_small_files=reads_small_files(text)).run(module, self.target)
                self._dump("After", call, module)
            return to_text(module, self.is_generic) if self.emit == "mlir" else self._translated(module)

    def _dump(self, moment: str, call: PassCall, module: ModuleOp) -> None:
        from sparsa.ir.syntax import to_text

        if moment in self.dumps:
            click.echo(f"{_SEPARATOR}// IR Dump {moment} {call.name} //----- //", err=True)
            click.echo(to_text(module, self.is_generic), err=True)

    def _translated(self, module: ModuleOp) -> str:
        from sparsa.backend.machine_code import to_assembly
        from sparsa.compiler.pipeline import bind_runtime, effort_of, to_llvm
        from sparsa.ir.builder import Builder

        for op in module.ops:
            # Nothing calls them, so LLVM would drop them.
            op.attributes["sparsa.visible"] = Builder.unit
        bind_runtime(module)
        text = to_llvm(module, self.target).text
        return text if self.emit == "llvm" else to_assembly(text, self.target, effort_of(module))


def _is_main(op: Operation) -> bool:
    from sparsa.ir.attributes import text_of

    return op.name == "func.func" and text_of(op, "sym_name") == "main" and bool(op.regions[0].blocks)


def _chunks(text: str) -> Iterator[str]:
    """Each starts with the line breaks before it, so that errors name the line in the whole file."""
    lines = 0
    for chunk in re.split(rf"(?m)^[ \t]*{_SEPARATOR}[ \t\r]*$", text):
        yield "\n" * lines + chunk
        lines += chunk.count("\n")


@click.command("opt", cls=_Opt)
@click.argument("file", type=click.File("rb"), default="-")
@click.option("-o", "output", type=click.Path(dir_okay=False, allow_dash=True), default="-", help="Where to write.")
@click.option("--pass-pipeline", metavar="PIPELINE", expose_value=False, help="Passes, as builtin.module(a,b{x=y}).")
@click.option("--emit", type=click.Choice(["mlir", "llvm", "asm"]), default="mlir", help="The stage to print.")
@click.option("-e", "--entry", help="Compile as sparsa run does for this function. The default is any @main.")
@click.option("--target", "triple", metavar="TRIPLE", help="Compile for this machine, such as aarch64-linux-gnu.")
@click.option("--cpu", help="Compile for this processor, by its name in LLVM.")
@click.option("--split-input-file", is_flag=True, help=f"Treat each part between '{_SEPARATOR}' lines on its own.")
@click.option("--mlir-print-op-generic", "is_generic", is_flag=True, help="Print generic syntax.")
@click.option("--mlir-print-ir-before-all", "before", is_flag=True, help="Print to standard error before each pass.")
@click.option("--mlir-print-ir-after-all", "--print-ir-after-all", "after", is_flag=True, help="And after each pass.")
@click.option("--mlir-disable-threading", is_flag=True, expose_value=False, hidden=True)
@click.pass_context
def command(
    ctx: click.Context,
    file: BinaryIO,
    output: str,
    emit: str,
    entry: str | None,
    triple: str | None,
    cpu: str | None,
    split_input_file: bool,
    is_generic: bool,
    before: bool,
    after: bool,
) -> None:
    """Run passes on an MLIR program. FILE may be - or left out for standard input."""
    from sparsa.backend.target import named
    from sparsa.mlir.pass_registry import PassCall, calls_for, combined

    calls = calls_for(
        [
            (name, {key: x for key, x in option_values(text).items() if key not in HARMLESS or name not in _PIPELINES})
            for name, text in ctx.obj
        ]
    )
    if emit != "mlir" and not any(call.name in ("sparsifier", "sparsification-and-bufferization") for call in calls):
        calls.append(PassCall("sparsifier", combined(calls), {}))
    target = named(triple, cpu, has_sve=combined(calls).enable_arm_sve)
    job = _Job(calls, target, emit, is_generic, ["Before"] * before + ["After"] * after, entry)
    text, outputs, has_failed = file.read().decode(errors="replace"), [], False
    for chunk in _chunks(text) if split_input_file else [text]:
        try:
            outputs.append(job.output(chunk, str(getattr(file, "name", "<stdin>"))))
        except SparsaError as error:
            if not split_input_file:
                raise
            click.echo(error, err=True)
            outputs.append("")
            has_failed = True
    if output == "-" or not has_failed:
        with click.open_file(output, "wb") as stream:
            stream.write(f"\n{_SEPARATOR}\n".join(outputs).encode())
    ctx.exit(int(has_failed))
