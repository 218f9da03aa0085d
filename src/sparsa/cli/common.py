"""What the commands on array files share: progress bars, and how sizes are shown."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from sparsa import io
from sparsa.array.annotations import ArrayLike, Result
from sparsa.io.streams import progress

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
_BAR_STEPS = 100


@contextmanager
def working(description: str) -> Iterator[None]:
    """On a terminal, shows a bar until the block ends. It follows a file that is read or written."""
    if not sys.stderr.isatty():
        yield
        return
    with click.progressbar(length=_BAR_STEPS, label=description, file=sys.stderr) as bar:
        token = progress.set(lambda fraction: bar.update(round(fraction * _BAR_STEPS) - bar.pos))
        try:
            yield
            bar.update(_BAR_STEPS - bar.pos)
        finally:
            progress.reset(token)


def read(path: Path, format: str | None = None, dtype: str | None = None) -> Result:
    with working(f"Reading {path.name}"):
        return io.read(path, format, dtype)


def write(path: Path, array: ArrayLike, header: bool = True) -> None:
    with working(f"Writing {path.name}"):
        io.write(path, array, header=header)


def size_text(count: float) -> str:
    """A number of bytes, such as "1.5 MB"."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"
