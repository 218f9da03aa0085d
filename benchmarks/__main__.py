"""Races ten kernels against SciPy, MKL, GraphBLAS, PyTorch and MLIR, and prints Markdown."""

import json
import math
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import click
import numpy as np

import sparsa as sa
from benchmarks import matrices
from benchmarks.report import Race
from benchmarks.timing import in_process, seconds

PEERS = ("scipy", "mkl", "graphblas", "torch", "mlir")


def memory_bandwidth():
    """Bytes a second, read and written, when every core copies far more than the caches hold."""
    cores = sa.get_num_threads()
    source, target = np.ones((2, cores, (1 << 25) // cores))
    with ThreadPoolExecutor(cores) as pool:
        return (
            2 * source.nbytes / min(seconds(lambda: list(pool.map(np.copyto, target, source)), 0.2) for _ in range(2))
        )


@click.command(help=__doc__)
@click.option(
    "--data", default="../shared/data", help="A folder with matrices/*.mtx.gz, to race beside generated ones."
)
@click.option("--matrices", "chosen", default="", help="A regular expression over their names.")
@click.option("--kernels", default="", help="A regular expression over their names.")
@click.option("--peers", default=",".join(PEERS), show_default=True)
@click.option("--dtype", type=click.Choice(["float64", "float32"]), default="float64")
@click.option("--index", type=click.Choice(["int32", "int64"]), default="int32")
@click.option("--rounds", default=2, show_default=True, help="Each cell keeps its best round.")
@click.option("--budget", default=0.04, show_default=True, help="Seconds a cell, a library and a round.")
@click.option("--cells", is_flag=True, help="Also print every cell.")
@click.option("--chart", type=click.Path(), help="Draw the result to this file.")
def main(data, chosen, peers, rounds, cells, chart, **settings):
    names = [name for name in matrices.available(data) if re.search(chosen, name)]
    libraries = list(dict.fromkeys(["scipy", "sparsa", *peers.split(",")]))
    times, expected, moved = {}, {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        request = json.dumps({**settings, "data": data, "scratch": scratch, "matrices": names})
        for library in libraries * rounds:
            print(f"timing {library}", file=sys.stderr)
            try:
                timed = in_process("benchmarks.runner", library, request)
            except subprocess.CalledProcessError:
                if library in libraries[:2]:
                    raise
                print(f"{library} could not run, and is left out.\n")
                continue
            for matrix, kernel, duration, check, byte_count in timed:
                cell, own = (matrix, kernel), times.setdefault(library, {})
                if check is None or not math.isclose(
                    check, expected.setdefault(cell, check), rel_tol=1e-4 if "32" in settings["dtype"] else 1e-10
                ):
                    if library == "sparsa":
                        sys.exit(f"error: a wrong result for {kernel} on {matrix}")
                    print(f"{library} gave a wrong or unsorted result for {kernel} on {matrix}", file=sys.stderr)
                    continue
                own[cell] = min(duration, own.get(cell, math.inf))
                moved[cell] = max(byte_count, moved.get(cell, 0))
    race = Race(times, moved, memory_bandwidth())
    print(f"{settings['dtype']}, {settings['index']}, {len(names)} matrices, {sa.get_num_threads()} threads, ", end="")
    print(f"{race.bandwidth / 1e9:.0f} GB/s.\n")
    print(race.summary(), race.losses(), race.asides(), *[race.every_cell()] * cells, sep="\n")
    if chart:
        race.draw(chart)


main()
