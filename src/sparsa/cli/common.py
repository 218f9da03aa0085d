"""What the commands on array files share: progress bars, and how sizes are shown."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from sparsa import io
from sparsa.io.streams import progress

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


@contextmanager
def working(description: str) -> Iterator[None]:
    """On a terminal, shows a bar until the block ends. It follows a file that is read or written."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        token = progress.set(lambda fraction: bar.update(task, completed=fraction, total=1))
        try:
            yield
        finally:
            progress.reset(token)


def read(path: Path, format: str | None = None, dtype: str | None = None) -> Any:
    with working(f"Reading {path.name}"):
        return io.read(path, format, dtype)


def write(path: Path, array: Any, header: bool = True) -> None:
    with working(f"Writing {path.name}"):
        io.write(path, array, header=header)


def size_text(count: float) -> str:
    """A number of bytes, such as "1.5 MB"."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"
