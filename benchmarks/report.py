"""Turns the race's timings into tables and a chart."""

from benchmarks.matrices import HELD_OUT
from benchmarks.timing import geometric_mean, table

ROWS = {
    "spmv": ("`A @ x`", 1.2),
    "spmv optimized": ("`A @ x` after `sa.optimize`", 2),
    "spmv transposed": ("`A.T @ x`", 1.5),
    "spmm": ("`A @ X`", 2.5),
    "sddmm": ("SDDMM", 5),
    "spgemm": ("Sparse times sparse", 2.5),
    "add": ("`A + B`", 3),
    "multiply": ("`A * B`", 5),
    "to csc": ("CSR to CSC", 2),
    "triplets": ("Triplets to CSR", 4),
    "row sums": ("Row sums", 2),
}


class Race:
    """`times[library][matrix, kernel]` is in seconds."""

    def __init__(self, times, moved, bandwidth):
        self.times, self.ours, self.moved, self.bandwidth = times, times["sparsa"], moved, bandwidth
        self.peers = [library for library in times if library != "sparsa"]

    def cells(self, row):
        return [cell for cell in self.ours if cell[1] == row or (row == "spmm" and cell[1].startswith(row))]

    def fastest(self, cell, libraries=None):
        # A peer that gains nothing from optimizing may use its plain product.
        names = [cell, (cell[0], "spmv")] if cell[1] == "spmv optimized" else [cell]
        timed = [(self.times[x][name], x) for x in libraries or self.peers for name in names if name in self.times[x]]
        return min(timed, default=None)

    def ratios(self, cells, libraries=None):
        return [best[0] / self.ours[cell] for cell in cells if (best := self.fastest(cell, libraries))]

    def summary(self):
        rows, means = [], []
        for row, (title, target) in ROWS.items():
            if cells := self.cells(row):
                groups = [cells, [x for x in cells if x[0] not in HELD_OUT], [x for x in cells if x[0] in HELD_OUT]]
                columns = [*map(self.ratios, groups), *(self.ratios(cells, [peer]) for peer in self.peers)]
                figures = list(map(geometric_mean, columns))
                means += [figures] * (row != "spmv optimized")
                largest = max(cells, key=self.moved.__getitem__)
                share = self.moved[largest] / self.ours[largest] / self.bandwidth
                rows.append([title, f"{target}x", *map(times, figures), times(min(columns[0])), f"{share:.0%}"])
        together = [geometric_mean([x for x in column if x == x]) for column in zip(*means)]
        rows.append(["**The ten on CSR**", "2.5x", *map(times, together), "", ""])
        header = ["Kernel", "Target", "Fastest peer", "Tuning set", "Held out", *self.peers, "Worst cell", "Bandwidth"]
        return table(header, rows)

    def losses(self):
        lost = [(best[0] / ours, cell, best[1]) for cell, ours in self.ours.items() if (best := self.fastest(cell))]
        listed = [
            f"{kernel} on {matrix} {ratio:.2f}x {peer}" for ratio, (matrix, kernel), peer in sorted(lost) if ratio < 1
        ]
        return f"{len(listed)} of {len(lost)} cells lose: {'; '.join(listed) or 'none'}.\n"

    def asides(self):
        matrices = [matrix for matrix, _ in self.cells("spgemm")]
        unsorted = [(self.fastest((x, "spgemm unsorted")), self.ours[x, "spgemm"]) for x in matrices]
        costs = [
            self.ours[x, "optimize"] / self.ours[x, "spmv"]
            for x, _ in self.cells("optimize")
            if (x, "spmv") in self.ours
        ]
        ratio = geometric_mean([best[0] / ours for best, ours in unsorted if best])
        unhinted = [
            min(filter(None, (self.fastest((x, f"{kernel} unhinted")), self.fastest((x, kernel), others))))[0] / ours
            for (x, kernel), ours in self.ours.items()
            if kernel == "spmv transposed" and (others := [peer for peer in self.peers if peer != "mkl"])
        ]
        return (
            f"Against the peers' unsorted sparse products: {times(ratio)}. "
            f"`A.T @ x` where MKL's handle has no hint: {times(geometric_mean(unhinted))}. "
            f"`sa.optimize` costs {geometric_mean(costs):.0f} products, and at most {max(costs, default=0):.0f}.\n"
        )

    def every_cell(self):
        kernels, matrices = (list(dict.fromkeys(cell[part] for cell in self.ours)) for part in (1, 0))

        def text(cell):
            best = self.fastest(cell) if cell in self.ours else None
            return "" if best is None else f"{best[0] / self.ours[cell]:.1f} {best[1][:2]} {self.ours[cell] * 1e6:.0f}"

        return table(["Ratio, peer, µs", *kernels], [[x, *(text((x, kernel)) for kernel in kernels)] for x in matrices])

    def draw(self, path):
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        for y, (row, (_, target)) in enumerate(ROWS.items()):
            ratios, is_first = self.ratios(self.cells(row)), y == 0
            axes.plot(ratios, [y] * len(ratios), "o", color="#8db3d9", markersize=4, label="one matrix" * is_first)
            axes.plot(geometric_mean(ratios), y, "D", color="#14406b", label="geometric mean" * is_first)
            axes.plot(target, y, "|", color="#c2410c", markersize=16, markeredgewidth=2, label="target" * is_first)
        axes.axvline(1, color="gray", linewidth=1)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(lambda ratio, _: f"{ratio:g}x")
        axes.set_yticks(range(len(ROWS)), [title.replace("`", "") for title, _ in ROWS.values()])
        axes.invert_yaxis()
        axes.set_xlabel("Sparsa's speed over the fastest peer's")
        figure.legend(loc="outside upper right", ncols=3, frameon=False)
        figure.savefig(path, dpi=110)


def times(ratio):
    return f"{ratio:.2f}x" if ratio == ratio else ""
