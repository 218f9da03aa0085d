"""Times the public operations beside SciPy, or pydata/sparse where SciPy lacks one, and lists them worst first.

Each cell is saved as soon as it is measured, so a sweep can run in slices. The report covers all saved cells.
"""

import json
import multiprocessing
import re
import signal
import statistics
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import click

from benchmarks.latency import peak_bytes
from benchmarks.timing import seconds, table
from benchmarks.wide_operations import FORMATS, ON_FILES, OPERATIONS, SAME, SIZES, Case

BUDGET = 0.015
"""Seconds of repeated calls for one figure."""
REPEATED_BELOW = 0.3
"""A first call that takes longer is the figure."""
LEAST_PATIENCE = 1.0
"""A peer is stopped after this many seconds, or three times Sparsa's if that is more. Its ratio is a lower bound."""


def operations_for(format, size):
    if size == "hypersparse" and format in ("csr", "csc"):
        return []
    return [
        operation
        for operation in OPERATIONS + ON_FILES * (format == "csr")
        if not (operation.is_for_matrices and format == "csf")
        and not (operation.spans_an_extent and size == "hypersparse")
        and operation.text != f"A.asformat({format!r})"
        and not (operation.text == "A @ B" and size == "1e7")  # 10^8 entries, and a minute in SciPy.
    ]


def _measure(call, limit, pipe):
    signal.setitimer(signal.ITIMER_REAL, limit)
    start = time.perf_counter()
    peak = peak_bytes(call)[0]
    once = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    pipe.send({"seconds": once if limit and once > REPEATED_BELOW else seconds(call, BUDGET), "peak": peak})


def _quietly(*arguments):
    sys.stderr = None
    _measure(*arguments)


def measure(call, limit=0):
    """In a child process, so that no cell finds memory that another has freed. None if the call fails."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_quietly if limit else _measure, args=(call, limit, writer))
    child.start()
    child.join()
    if child.exitcode == -signal.SIGALRM:
        return {"seconds": limit, "peak": None}
    return reader.recv() if reader.poll() else None


def call_of(text, case, library):
    return partial(eval, compile(text, text, "eval"), getattr(case, library))


def measure_cell(operation, case, tiny, alike):
    """A call on tiny operands comes first, in this process, so that compiling is in no figure."""
    call_of(operation.text, alike, "sparsa")()
    cell = {"sparsa": measure(call_of(operation.text, case, "sparsa"))}
    if cell["sparsa"] is None:
        raise click.ClickException(f"{operation.text} failed on {case.format}")
    for library in ("scipy", "pydata")[case.format == "csf" :]:
        if text := operation.text if (own := getattr(operation, library)) == SAME else own:
            try:
                call_of(text, tiny, library)()
            except Exception:  # Whatever a peer raises, it lacks the operation.
                continue
            if figures := measure(call_of(text, case, library), max(LEAST_PATIENCE, 3 * cell["sparsa"]["seconds"])):
                return cell | {"peer": figures, "library": library}
    return cell


def sweep(size, format, operations, only_compiles):
    entries, extent = SIZES[size]
    with tempfile.TemporaryDirectory() as folder:
        tiny, case = Case(format, *SIZES["1e2"], folder), Case(format, entries, extent, folder)
        # Sparsa's kernels differ for a hypersparse shape. A peer might never finish on one, however few its entries.
        alike = Case(format, 100, extent, folder) if size == "hypersparse" else tiny
        for operation in operations:
            if only_compiles:
                for own in (alike, case):
                    call_of(operation.text, own, "sparsa")()
            else:
                place = {"operation": operation.text, "format": format, "size": size}
                yield place | measure_cell(operation, case, tiny, alike)


def saved_cells(path):
    """The latest figures of each cell."""
    cells = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    return {(cell["operation"], cell["format"], cell["size"]): cell for cell in cells}


def ratio(cell):
    return cell["peer"]["seconds"] / cell["sparsa"]["seconds"] if "peer" in cell else float("inf")


def is_behind(cell):
    return ratio(cell) < (0.5 if cell["size"] == "1e2" else 1)


def summary(cells):
    def text(size, format):
        own = [cell for cell in cells if (cell["size"], cell["format"]) == (size, format) and "peer" in cell]
        behind = sum(map(is_behind, own))
        return f"{statistics.geometric_mean(map(ratio, own)):.1f}x, {behind} of {len(own)} behind" if own else ""

    return table(["Entries", *FORMATS], [[size, *(text(size, format) for format in FORMATS)] for size in SIZES])


def listing(cells):
    def row(cell):
        ours, theirs = cell["sparsa"], cell.get("peer", {})
        peaks = ["" if x.get("peak") is None else f"{x['peak'] / 1e6:.0f}" for x in (ours, theirs)]
        gain = f"{'>' * (theirs['peak'] is None)}{ratio(cell):.2f}x" if theirs else ""
        place = f"`{cell['operation']}`", cell["format"], cell["size"], cell.get("library", "")
        return [gain, *place, f"{ours['seconds'] * 1e6:.0f}", *peaks]

    header = ["Ratio", "Operation", "Format", "Entries", "Peer", "Sparsa, µs", "Peak MB", "Peer's peak MB"]
    return table(header, map(row, sorted(cells, key=ratio)))


@click.command(help=__doc__)
@click.option("--sizes", default=",".join(SIZES), show_default=True)
@click.option("--formats", default=",".join(FORMATS), show_default=True)
@click.option("--operations", default="", help="A regular expression over their text.")
@click.option("--results", type=Path, default="build/wide.jsonl", show_default=True, help="Where cells are saved.")
@click.option(
    "--measure",
    "which",
    type=click.Choice(["all", "missing", "behind", "none"]),
    default="all",
    help="Which cells of the slice to measure, given the saved ones.",
)
@click.option("--only-compile", is_flag=True, help="Fill the kernel cache for the slice, and time nothing.")
@click.option("--every-cell", is_flag=True, help="List all cells, and not just those that are behind.")
def main(sizes, formats, operations, results, which, only_compile, every_cell):
    warnings.simplefilter("ignore")
    saved = saved_cells(results)

    def is_wanted(*key):
        wanted = {"all": True, "missing": key not in saved, "behind": key in saved and is_behind(saved[key])}
        return wanted.get(which) and re.search(operations, key[0])

    results.parent.mkdir(parents=True, exist_ok=True)
    with results.open("a", buffering=1) as file:
        for size in sizes.split(","):
            for format in formats.split(","):
                if chosen := [x for x in operations_for(format, size) if is_wanted(x.text, format, size)]:
                    file.writelines(json.dumps(cell) + "\n" for cell in sweep(size, format, chosen, only_compile))
    cells = saved_cells(results).values()
    print(summary(cells), listing(cell for cell in cells if every_cell or is_behind(cell)), sep="\n")


if __name__ == "__main__":
    main()
