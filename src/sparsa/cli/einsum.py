"""`sparsa einsum`."""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from sparsa.array import api
from sparsa.array.annotations import ArrayLike, Result
from sparsa.cli import common
from sparsa.io.streams import format_suffix


def _operand_formats(given: Sequence[str], paths: Sequence[Path]) -> list[str | None]:
    if len(given) > len(paths):
        raise click.UsageError(f"there are {len(given)} operand formats for {len(paths)} operands")
    formats: list[str | None] = ["dense" if format_suffix(path) == ".npy" else None for path in paths]
    for number, format in enumerate(given):
        formats[number] = formats[number] if format == "auto" else format
    return formats


@click.command()
@click.argument("subscripts")
@click.argument("paths", metavar="OPERAND...", nargs=-1, required=True, type=common.INPUT)
@click.option("-o", "--output", type=common.OUTPUT, help="The file for the result. Without it, the result is shown.")
@click.option("-f", "--operand-format", multiple=True, help="The format of the next operand, or auto. Repeatable.")
@click.option("--format", help="The format of the result.")
@click.option("--explain", is_flag=True, help="Print the plan and the loops. Nothing is computed without -o.")
def command(
    subscripts: str,
    paths: Sequence[Path],
    output: Path | None,
    operand_format: Sequence[str],
    format: str | None,
    explain: bool,
) -> None:
    """Compute an einsum over arrays in files.

    An .npy operand is dense, any other matrix is CSR, and the rest is CSF. A format is csr, csc, coo, dcsr,
    dcsc, csf, dense, 'bsr(2, 2)', or an MLIR map.

    \b
    Examples:
      sparsa einsum 'ij,j->i' A.mtx x.npy -o y.npy
      sparsa einsum 'ik,kj->ij' A.mtx B.mtx -f csr -f csc --format dcsr -o C.npz
      sparsa einsum 'ijk,jr,kr->ir' T.tns.gz U.npy V.npy --explain
    """
    operands = list(map(common.read, paths, _operand_formats(operand_format, paths)))

    def einsum(*arrays: ArrayLike) -> Result:
        return api.einsum(subscripts, *arrays, format=format)

    if explain:
        click.echo(api.jit(einsum).explain(*operands))
        if output is None:
            return
    with common.working("Computing"):
        result = einsum(*operands)
    if output is not None:
        common.write(output, result)
    else:
        click.echo(str(result) if isinstance(result, np.ndarray | np.generic) else f"{result!r}; save it with -o")
