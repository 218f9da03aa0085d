"""Pictures of where an array's entries are: as text, as HTML and with matplotlib."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsa.array.api import SparseArray, asarray
from sparsa.errors import ShapeError
from sparsa.runtime.extras import require

_SHADES = " ░▒▓█"
_THINNEST = 8
"""A picture's long side is at most this many times its short one."""


def coordinates_of(array: SparseArray) -> list[np.ndarray]:
    """One row for each dimension, sorted."""
    if not array.ndim:
        raise ShapeError("an array of 0 dimensions has no coordinates")
    return asarray(array, "coo").disassemble()[0][1:]


def _plane(shape: Sequence[int]) -> tuple[int, int]:
    """A picture shows the first axis against the last. A vector is one row."""
    return (max(shape[0], 1) if len(shape) > 1 else 1), max(shape[-1], 1)


def _fitted(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    rows, columns = (max(round(side * size / max(_plane(shape))), side // _THINNEST) for size in _plane(shape))
    return rows, columns


def density(array: SparseArray, grid: tuple[int, int]) -> np.ndarray:
    """The share of stored entries in each cell of a grid that is at most as fine as `grid`."""
    coordinates, plane = coordinates_of(array), _plane(array.shape)
    shown = (coordinates[0] if array.ndim > 1 else np.zeros_like(coordinates[0]), coordinates[-1])
    cells, spans = 0, []
    for row, size, most in zip(shown, plane, grid):
        count = min(size, most)
        edges = np.array([-(-size * cell // count) for cell in range(count + 1)])
        cells = cells * count + np.searchsorted(edges[1:], row, side="right")
        spans.append(np.diff(edges).astype(float))
    room = np.outer(*spans) * max(math.prod(map(float, array.shape[1:-1])), 1)
    return np.bincount(cells, minlength=room.size).reshape(room.shape) / room


def _levels(shares: np.ndarray, count: int) -> np.ndarray:
    """0 for an empty cell, and else 1 to `count` on a log scale that spans at least a factor of ten."""
    levels, filled = np.zeros(shares.shape, int), shares > 0
    if filled.any():
        depth = np.log10(shares.max() / shares[filled])
        levels[filled] = count - np.minimum(depth / max(depth.max(), 1) * count, count - 1).astype(int)
    return levels


def as_text(array: SparseArray, width: int) -> str:
    """A framed picture of at most `width` characters, each twice as high as wide."""
    rows, columns = _fitted(array.shape, max(width - 2, 2 * _THINNEST))
    levels = _levels(density(array, (rows // 2, columns)), len(_SHADES) - 1)
    levels = levels.repeat(min(2, columns // levels.shape[1]), axis=1)
    rule = "─" * levels.shape[1]
    return "\n".join([f"┌{rule}┐", *(f"│{''.join(_SHADES[x] for x in row)}│" for row in levels), f"└{rule}┘"])


def as_html(array: SparseArray) -> str:
    """A table of facts beside a picture. It needs no library."""
    import html

    facts = {name: getattr(array, name) for name in ("shape", "dtype", "format", "nnz", "fill_value", "nbytes")}
    rows = "".join(f"<tr><th>{name}</th><td>{html.escape(str(fact))}</td></tr>" for name, fact in facts.items())
    table = f"<table><caption>SparseArray</caption>{rows}</table>"
    return f'<div style="display:flex;gap:1em;align-items:center">{table}{_as_svg(array) if array.ndim else ""}</div>'


def _as_svg(array: SparseArray, side: int = 64, shades: int = 6) -> str:
    height, width = _fitted(array.shape, side)
    levels = _levels(density(array, (height, width)), shades)
    paths = "".join(
        f'<path opacity="{level / shades:.2f}" d="'
        + "".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(levels == level))
        + '"/>'
        for level in range(1, shades + 1)
    )
    return (
        f'<svg width="{3 * width}" height="{3 * height}" viewBox="0 0 {levels.shape[1]} {levels.shape[0]}" '
        'preserveAspectRatio="none" shape-rendering="crispEdges" fill="currentColor" style="outline:1px solid gray" '
        f'role="img" aria-label="sparsity pattern">{paths}</svg>'
    )


def spy(array: SparseArray, ax: Any = None, resolution: int = 400) -> Any:
    """Draws where the entries are on matplotlib axes, new ones by default, and returns those.

    Past `resolution` rows or columns, a pixel's color is the share of its entries that are stored.
    """
    colors, ticker = require("matplotlib.colors"), require("matplotlib.ticker")
    (rows, columns), grid = _plane(array.shape), _fitted(array.shape, max(resolution, _THINNEST))
    shares = np.ma.masked_equal(density(array, grid), 0)
    if ax is None:
        ax = require("matplotlib.pyplot").subplots(layout="compressed")[1]
    lowest, highest = (shares.min(), shares.max()) if shares.count() else (1, 1)
    image = ax.imshow(
        shares,
        cmap=colors.LinearSegmentedColormap.from_list("sparsa", ["#8fbbe0", "#2166ac", "#06142e"]),
        norm=colors.LogNorm(min(lowest, highest / 10), highest),
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
        aspect=grid[0] / grid[1] * columns / rows,
        interpolation="nearest",
    )
    if lowest < 1:
        ax.figure.colorbar(image, ax=ax, label="share stored", shrink=0.8)
    for axis, cells in zip((ax.yaxis, ax.xaxis), grid):
        axis.set_major_locator(ticker.MaxNLocator(max(6 * cells // max(grid), 1), integer=True, min_n_ticks=1))
    names = {1: ("", "index"), 2: ("row", "column")}.get(array.ndim, ("axis 0", f"axis {array.ndim - 1}"))
    ax.set(ylabel=names[0], xlabel=names[1], title=f"{' x '.join(f'{x:,}' for x in array.shape)}, {array.nnz:,} stored")
    return ax
