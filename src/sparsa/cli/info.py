"""`sparsa info`."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from sparsa.array.api import SparseArray, asarray, from_coords
from sparsa.cli import common
from sparsa.formats.names import bsr, resolve_format
from sparsa.interop import pattern
from sparsa.io.files import is_huge
from sparsa.io.replacing import replacing
from sparsa.runtime.extras import require

_BLOCK_SIZES = (2, 4)
_WIDEST_PLOT = 66


def _row_lengths(rows: np.ndarray, extent: int) -> str:
    """`rows` is sorted. Empty rows are only counted, since there may be 10^12."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    lengths = np.sort(np.diff(starts, append=len(rows)))
    empty, mean = extent - len(lengths), len(rows) / extent

    def ranked(place: int) -> int:
        return 0 if place < empty else int(lengths[place - empty])

    median = (ranked((extent - 1) // 2) + ranked(extent // 2)) / 2
    deviation = ((np.square(lengths - mean).sum() + empty * mean**2) / extent) ** 0.5
    return (
        f"min {ranked(0):,}, median {median:,.10g}, mean {mean:,.2f}, max {ranked(extent - 1):,}, "
        f"std {deviation:,.2f}; {empty:,} empty"
    )


def _bytes_by_format(array: SparseArray) -> Iterator[tuple[str, int]]:
    """Leaves out the formats that would need a position for each row of a huge extent."""

    def is_feasible(format: str) -> bool:
        top = resolve_format(format, array.ndim).levels[0]
        return not (top.type.full and is_huge(array.shape[top.dim], array.nnz))

    for format in filter(is_feasible, ("csr", "csc", "coo", "dcsr", "dcsc") if array.ndim == 2 else ("csf", "coo")):
        yield format, asarray(array, format).nbytes
    if array.ndim == 2 and is_feasible("csr"):
        for size in _BLOCK_SIZES:
            # One value stands for each block, since the blocks themselves may not fit in memory.
            coordinates = [row // size for row in pattern.coordinates_of(array)]
            blocks = from_coords(coordinates, array.disassemble()[1], [-(-x // size) for x in array.shape], "csr")
            yield bsr(size, size), blocks.nbytes + blocks.nnz * (size * size - 1) * array.dtype.itemsize
    yield "dense", array.size * array.dtype.itemsize


def _facts(array: SparseArray) -> Iterator[tuple[str, str]]:
    yield "shape", " x ".join(f"{size:,}" for size in array.shape)
    yield "dtype", str(array.dtype)
    if array.fill_value != 0:
        yield "fill value", str(array.fill_value)
    zeros = array.nnz - np.count_nonzero(array.disassemble()[1])
    share = f" ({100 * array.nnz / array.size:.3g}% of all)" if array.size else ""
    yield "entries", f"{array.nnz:,}{share}" + f", of which {zeros:,} zero" * bool(zeros)
    if array.ndim > 1 and array.shape[0]:
        name = "row lengths" if array.ndim == 2 else "slice sizes"
        yield name, _row_lengths(pattern.coordinates_of(array)[0], array.shape[0])
    for number, (format, count) in enumerate(_bytes_by_format(array)):
        yield "bytes" * (number == 0), f"{format:<10}{common.size_text(count):>9}"


def _save_plot(array: SparseArray, path: Path) -> None:
    figure = require("matplotlib.figure").Figure(figsize=(7, 6), dpi=150, layout="compressed")
    kind = path.suffix[1:].lower() or "png"
    if kind not in figure.canvas.get_supported_filetypes():
        raise click.BadParameter("the name must end in .png, .svg or .pdf", param_hint="--png")
    pattern.spy(array, figure.subplots())
    with replacing(path) as stream:
        figure.savefig(stream, format=kind, bbox_inches="tight")


@click.command()
@click.argument("path", metavar="FILE", type=common.INPUT)
@click.option("--png", "-o", type=common.OUTPUT, help="Save the plot as an image, which needs sparsa[plot].")
@click.option("--no-plot", is_flag=True, help="Leave out the plot in the terminal.")
def command(path: Path, png: Path | None, no_plot: bool) -> None:
    """Describe the array in a file, and plot where its entries are.

    The plot shows the first axis against the last. The more ink, the more entries.

    \b
    Examples:
      sparsa info graph.mtx.gz
      sparsa info tensor.tns --png pattern.png
    """
    array = common.read(path, "coo")
    if isinstance(array, np.ndarray):
        click.echo(f"a scalar of dtype {array.dtype}: {array}")
        return
    with common.working("Measuring"):
        facts = list(_facts(array))
    click.echo("\n".join(f"{name:<13}{fact}" for name, fact in facts))
    if png is not None:
        _save_plot(array, png)
    elif not no_plot:
        click.echo(pattern.as_text(array, min(shutil.get_terminal_size().columns, _WIDEST_PLOT)))
