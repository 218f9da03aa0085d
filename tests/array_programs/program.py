"""A drawn program, as Python source that can be run a step at a time, compiled as a function or printed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

import sparsa as sa

IMPORTS = "import numpy as np\nfrom numpy import inf, nan\nimport sparsa as sa"
CALLS = (0, 1)
"""A program is called twice, with other data of the same shapes."""


def namespace():
    return {"np": np, "sa": sa, "inf": np.inf, "nan": np.nan}


@dataclass(frozen=True)
class Step:
    family: str
    code: str
    """One statement, which binds `target` or writes into it."""
    target: str
    operands: tuple[str, ...]
    """Names and constants, whose snapshots `model` and `pattern` take."""
    model: Callable
    """Gives the right value with NumPy, or raises the right error."""
    pattern: Callable | None = None
    """Given the result and the operands, gives the cells that a sparse result must store, or None if that is open."""
    accumulates: bool = False
    """Whether the rounding error is relative to the terms of a sum, and not to the result."""
    writes: bool = False
    is_refused_by_jit: bool = False
    """Whether docs/jit.md allows a TypeError."""


@dataclass(frozen=True)
class Program:
    inputs: dict[str, tuple[str, ...]]
    """For each parameter, the source of its argument in each call."""
    steps: tuple[Step, ...]
    results: tuple[str, ...]
    threads: int
    is_exact: bool
    """Whether no step should round."""
    is_large: bool
    options: dict = field(default_factory=dict)
    """For `sa.options`."""

    def arguments(self, call):
        return {name: eval(sources[call], namespace()) for name, sources in self.inputs.items()}

    @property
    def source(self):
        body = [*(step.code for step in self.steps), f"return {', '.join(self.results)},"]
        return "\n    ".join([f"def f({', '.join(self.inputs)}):", *body])

    def function(self):
        scope = namespace()
        exec(self.source, scope)
        return scope["f"]

    def script(self, calls=CALLS, setup=""):
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        lines = [IMPORTS, f"{setup}sa.set_num_threads({self.threads})", self.source, "for g in (f, sa.jit(f)):"]
        for call in calls:
            lines += [f"    {name} = {sources[call]}" for name, sources in self.inputs.items()]
            show = f"print(g({', '.join(self.inputs)}))"
            lines.append(f"    with sa.options({options}): {show}" if options else f"    {show}")
        return "\n".join(lines)

    def simplifications(self):
        """The valid programs that return only their last value, or have one step or one result fewer."""
        last = (self.steps[-1].target,)
        if self.results != last:
            yield self._with(self.steps, last)
        for number in reversed(range(len(self.steps))):
            dropped, later = self.steps[number], self.steps[number + 1 :]
            if len(self.steps) == 1 or (not dropped.writes and any(dropped.target in x.operands for x in later)):
                continue
            steps = self.steps[:number] + later
            bound = {*self.inputs, *(step.target for step in steps)}
            yield self._with(steps, tuple(name for name in self.results if name in bound) or (steps[-1].target,))
        for number in range(len(self.results)):
            if rest := self.results[:number] + self.results[number + 1 :]:
                yield self._with(self.steps, rest)

    def _with(self, steps, results):
        read = {*results, *(name for step in steps for name in step.operands)}
        inputs = {name: sources for name, sources in self.inputs.items() if name in read}
        return replace(self, inputs=inputs, steps=steps, results=results)
