"""`sparsa convert`."""

from pathlib import Path

import click

from sparsa.cli import common
from sparsa.graph.kind import checked_dtype
from sparsa.runtime.dtypes import dtype_named


def _dtype(_: click.Context, __: click.Parameter, name: str | None) -> object:
    try:
        return name and checked_dtype(dtype_named(name))
    except (TypeError, ValueError, SyntaxError) as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("source", metavar="IN", type=common.INPUT)
@click.argument("target", metavar="OUT", type=common.OUTPUT)
@click.option("--format", help="The layout in an .npz (csr, csc, coo, 'bsr(2, 2)'); dense makes an array .mtx.")
@click.option("--dtype", callback=_dtype, help="The type to cast the values to, such as float32.")
@click.option("--header/--no-header", default=True, help="Whether a .tns file states its shape (extended FROSTT).")
def command(source: Path, target: Path, format: str | None, dtype: str | None, header: bool) -> None:
    """Convert an array from one file format to another.

    The suffixes name the formats: .mtx (Matrix Market) and .tns (FROSTT), each also with .gz, .bz2 or .xz;
    .npz (SciPy, pydata/sparse); .npy (dense).

    \b
    Examples:
      sparsa convert graph.mtx.gz graph.npz
      sparsa convert counts.mtx counts.npz --format csc --dtype float32
      sparsa convert tensor.npz tensor.tns.xz --no-header
    """
    common.write(target, common.read(source, format, dtype), header)
