"""`sparsa run`: compiles a program and calls one of its functions."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import click

from sparsa.backend.target import host
from sparsa.cli.pass_options import normalized, sparsifier_options
from sparsa.compiler.loading import caller
from sparsa.configuration import Options
from sparsa.errors import ArgumentError, ExecutionError
from sparsa.ir.diagnostics import showing_source
from sparsa.mlir.programs import load


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A bare `--sparsifier` takes no value, so that a file can follow it."""
        bare = ("--sparsifier", "--sparse-compiler")
        return super().parse_args(ctx, [f"{word}=" if word in bare else word for word in normalized(args)])


@contextmanager
def _interruptible() -> Iterator[None]:
    """A program's own loops never look for Ctrl-C, so it ends the process at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _analysis(text: str, filename: str, options: Options) -> str:
    from sparsa.mlir.opt_job import OptJob
    from sparsa.mlir.pass_registry import PassCall

    return OptJob([PassCall("sparsifier", options, {})], host()).output(text, filename)


@click.command("run", cls=_Run)
@click.argument("file", type=click.File("rb"))
@click.option("-e", "--entry", default="main", show_default=True, help="The function to call.")
@click.option("--sparsifier", "--sparse-compiler", default="", metavar='"NAME=VALUE ..."', help="Compiler options.")
@click.option("--check-leaks", is_flag=True, help="Fail if any buffer is still allocated at the end.")
def command(file: BinaryIO, entry: str, sparsifier: str, check_leaks: bool) -> None:
    """Run an MLIR program. FILE may be - for standard input."""
    options, name = sparsifier_options(sparsifier), getattr(file, "name", "<stdin>")
    text = file.read().decode(errors="replace")
    if options.test_bufferization_analysis_only:
        return click.echo(_analysis(text, str(name), options))
    function = load(text, str(name), options, entry)[entry]
    if function.signature.parameters:
        raise ArgumentError(f"'@{entry}' takes arguments; call it from Python, through sparsa.compile")
    before = caller().leaks
    with _interruptible(), showing_source(text, str(name)):
        returned = function()
    if returned is not None:
        for result in returned if isinstance(returned, tuple) else [returned]:
            click.echo(result)
    if check_leaks and (leaks := caller().leaks - before):
        raise ExecutionError(f"{name}: {leaks} {'buffer was' if leaks == 1 else 'buffers were'} leaked")
