"""`sparsa opt`: runs passes on a program and prints the result, as `mlir-opt` does."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import click

from sparsa.cli.pass_options import HARMLESS, normalized, option_values, pipeline_passes
from sparsa.errors import SparsaError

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
    from sparsa.mlir.opt_job import OptJob
    from sparsa.mlir.pass_registry import calls_for, combined

    requests = []
    for name, settings in ctx.obj:
        ignored = HARMLESS if name in _PIPELINES else ()
        requests.append((name, {key: value for key, value in option_values(settings).items() if key not in ignored}))
    calls = calls_for(requests)
    target = named(triple, cpu, has_sve=combined(calls).enable_arm_sve)
    job = OptJob(calls, target, emit, entry, is_generic, before, after)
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
