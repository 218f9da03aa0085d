"""`sparsa build`."""

from pathlib import Path

import click

from sparsa.cli import common
from sparsa.io.replacing import replacing


@click.command()
@click.argument("program", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("-o", "--output", type=common.OUTPUT, help="The object file. The default is PROGRAM's name with .o.")
@click.option("--header", type=common.OUTPUT, help="The C header. The default is the object's name with .h.")
@click.option("--target", help="An x86_64 or aarch64 triple, such as aarch64-linux-gnu. The default is this machine's.")
@click.option(
    "--cpu", help="An LLVM CPU name, such as x86-64-v3. The default is this CPU, or with --target a generic one."
)
@click.option("--sparsifier", "settings", default="", metavar="OPTIONS", help="Compiler options, as in sparsa run.")
def command(
    program: str, output: Path | None, header: Path | None, target: str | None, cpu: str | None, settings: str
) -> None:
    """Compile an MLIR program to an object file and a C header, which need no Python.

    Each public function @f becomes _mlir_ciface_f, with MLIR's C interface. Link with -lm -pthread.

    \b
    Examples:
      sparsa build spmv.mlir -o spmv.o && cc main.c spmv.o -lm -pthread
      sparsa build spmv.mlir -o spmv.o --cpu x86-64-v3 --sparsifier="vl=8"
      sparsa build spmv.mlir -o spmv.o --target aarch64-linux-gnu --cpu neoverse-v1
    """
    from sparsa.backend.target import named
    from sparsa.cli.pass_options import sparsifier_options
    from sparsa.mlir.parsing import parse
    from sparsa.mlir.standalone.objects import build_standalone

    output = output or Path("a" if program == "-" else Path(program).stem).with_suffix(".o")
    header = header or output.with_suffix(".h")
    if len({path.resolve() for path in (Path(program), output, header)}) < 3:
        raise click.UsageError("the program, the object and the header must be three different files")
    options = sparsifier_options(settings)
    machine = named(target, cpu or (target and "generic"), options.enable_arm_sve)
    with click.open_file(program, encoding="utf-8-sig", errors="replace") as source:
        text = source.read()
    with common.working("Compiling"):
        built = build_standalone(parse(text, program), options, machine)
    with replacing(output) as image, replacing(header) as declarations:
        image.write(built.image)
        declarations.write(built.header.encode())
