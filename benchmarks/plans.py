"""Races lines as users write them against the best form by hand, on one thread, and prints Markdown."""

import sys

import click

from benchmarks.timing import geometric_mean, in_process, table

SLACK = 1e-4
"""Seconds that a line may lose without counting as slower."""
SLACK_MEGABYTES = 16
"""What loading kernels into a fresh process takes."""


def natural_lines(chosen):
    rows = in_process("benchmarks.natural_lines", "time", chosen)
    # Without this, malloc would serve the forms by hand from memory that making the operands has left resident.
    peaks = in_process("benchmarks.natural_lines", "memory", chosen, MALLOC_MMAP_THRESHOLD_="65536")
    cells = [
        (f"`{line}`", f"{ours * 1e3:.3g}", f"{hand * 1e3:.3g}", f"{hand / ours:.2f}x", f"{peak:.0f}", f"{theirs:.0f}")
        for (line, ours, hand), (_, peak, theirs) in zip(rows, peaks)
    ]
    print(table(["As written", "Sparsa, ms", "By hand, ms", "Speed", "Sparsa, MB", "By hand, MB"], cells))
    slower = sum(ours > 1.5 * hand + SLACK for _, ours, hand in rows)
    larger = sum(ours > 2 * hand + SLACK_MEGABYTES for _, ours, hand in peaks)
    mean = geometric_mean([hand / ours for _, ours, hand in rows])
    print(f"{len(rows)} lines run at {mean:.2f}x the form by hand. ", end="")
    print(f"{slower} take over 1.5 times as long, and {larger} over twice the memory.\n")


def random_einsums(first, count):
    rows = in_process("benchmarks.random_einsums", first, count)
    worst = sorted(rows, key=lambda row: row[3] / row[2])[:10]
    cells = [(seed, f"`{text}`", f"{ours * 1e3:.3g}", f"{base * 1e3:.3g}") for seed, text, ours, base in worst]
    print(table(["Seed", "The ten worst", "Sparsa, ms", "Pairwise, ms"], cells))
    over = [sum(ours > factor * base + SLACK for *_, ours, base in rows) for factor in (2, 5)]
    mean = geometric_mean([base / ours for *_, ours, base in rows])
    print(f"{len(rows)} einsums run at {mean:.2f}x; {over[0]} take over twice as long, and {over[1]} over five times.")


@click.command(help=__doc__)
@click.option("--lines", default=".", help="A regular expression over the natural lines; an empty one skips them.")
@click.option("--first", default=0, help="The seed of the first random einsum.")
@click.option("--count", default=100, show_default=True, help="The number of random einsums.")
def main(lines, first, count):
    if lines:
        print("timing the natural lines", file=sys.stderr)
        natural_lines(lines)
    if count:
        print("timing the random einsums", file=sys.stderr)
        random_einsums(first, count)


main()
