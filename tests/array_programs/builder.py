"""Builds a program a step at a time. It follows the values with NumPy alone, so a seed always gives one program."""

import math
from dataclasses import dataclass

import numpy as np

from array_programs import inputs, models
from array_programs.program import CALLS, Step, namespace
from array_programs.snapshots import Snapshot, builtin_kinds, differs, largest_finite

EXACT, ROUNDED_ONCE, NOISY = range(3)
"""How far fusion may change a value. Only a noisy one can flip a comparison."""
SPARSE, DENSE, EITHER = "sparse", "dense", "either"
MOST_CELLS = {False: 3000, True: 500_000}
SHARE_OF_ERRORS_KEPT = 0.15


class Unsuitable(Exception):
    """The operation that was being drawn does not fit the values at hand."""


def need(condition):
    if not condition:
        raise Unsuitable


@dataclass(frozen=True)
class Variable:
    name: str
    estimates: tuple[Snapshot, ...]
    """The value in each call. The patterns are guesses."""
    kind: str
    noise: int = EXACT

    def __str__(self):
        return self.name

    shape = property(lambda self: np.shape(self.estimates[0].values))
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    dtype = property(lambda self: np.asarray(self.estimates[0].values).dtype)

    def always(self, test):
        return all(np.all(test(np.asarray(estimate.values))) for estimate in self.estimates)


def _estimate(values, kind, fill=0):
    return Snapshot(values) if kind == DENSE else Snapshot(np.asarray(values), np.asarray(differs(values, fill)), fill)


def _has_bits_to_spare(values):
    """Whether the values are multiples of 1/16 that are far from the end of their significand."""
    values = np.asarray(values)
    scaled = 16 * values[np.isfinite(values)].astype(np.complex128)
    return np.all(scaled == scaled.round()) and 16 * largest_finite(values) < 2.0 ** np.finfo(values.dtype).nmant


class Builder:
    def __init__(self, rng, is_large):
        self.rng, self.is_large = rng, is_large
        self.dtype, self.has_extremes = inputs.draw_dtype(rng), rng.random() < 0.35
        self.inputs, self.steps, self.variables = {}, [], {}
        self.family, self.is_finished = "", False

    def chance(self, probability):
        return self.rng.random() < probability

    def attempt(self, operation, most_steps):
        """Draws an operation, or leaves the program as it was."""
        before = dict(self.inputs), list(self.steps), dict(self.variables)
        self.family = operation.__name__
        try:
            operation(self)
            is_kept = True
        except Unsuitable:
            is_kept = self.is_finished  # It ends the program with an error.
        if not is_kept or len(self.steps) > most_steps:
            self.inputs, self.steps, self.variables = before
            self.is_finished = False

    def need_room(self, cells):
        need(cells <= MOST_CELLS[self.is_large])

    def new_input(self, shape, kind=None, dtype=None):
        rng, shape = self.rng, tuple(shape)
        self.need_room(math.prod(shape))
        need(len(shape) <= 4)
        kind = kind or rng.choice([SPARSE, DENSE])
        dtype = dtype or (self.dtype if self.chance(0.75) else inputs.draw_dtype(rng))
        format, sources, estimates = inputs.draw_format(rng, len(shape)), [], []
        fill = inputs.draw_fill(rng, dtype) if kind == SPARSE else 0
        layout = rng.choices(["{}", "np.asfortranarray({})", "np.flip({})"], [8, 1, 1])[0] if shape else "{}"
        for _ in CALLS:
            cells = inputs.draw_cells(rng, shape, dtype, fill, self.has_extremes)
            if kind == SPARSE:
                sources.append(f"sa.asarray({cells}, {format!r}{f', fill_value={fill}' if fill else ''})")
            else:
                sources.append(cells := layout.format(cells))
            estimates.append(_estimate(eval(cells, namespace()), kind, fill))
            if kind == SPARSE and self.chance(0.1):
                fill = inputs.draw_fill(rng, dtype)
        name = f"{'A' if kind == SPARSE else 'x'}{len(self.inputs)}"
        self.inputs[name] = tuple(sources)
        self.variables[name] = Variable(name, tuple(estimates), kind)
        return self.variables[name]

    def new_indices(self, extent):
        """An argument that serves as a key and as nothing else."""
        name, count = f"i{len(self.inputs)}", self.rng.randint(1, 4)
        lists = [[self.rng.randrange(-extent, extent) for _ in range(count)] for _ in CALLS]
        self.inputs[name] = tuple(f"np.array({indices})" for indices in lists)
        return Variable(name, tuple(Snapshot(np.array(indices)) for indices in lists), DENSE)

    def pick(self, test=lambda _: True):
        """Mostly the latest value, so that steps form chains."""
        fitting = [variable for variable in self.variables.values() if test(variable)]
        need(fitting)
        return fitting[-1] if self.chance(0.6) else self.rng.choice(fitting)

    def pick_sparse(self, test=lambda _: True):
        variable = self.pick(test)
        if variable.kind == SPARSE:
            return variable
        return self.emit("sa.asarray({0})", variable, model=models.unchanged, kind=SPARSE)

    def of_shape(self, shape):
        fitting = [variable for variable in self.variables.values() if variable.shape == tuple(shape)]
        return self.rng.choice(fitting) if fitting and self.chance(0.5) else self.new_input(shape)

    def emit(self, template, *operands, model=None, kind=EITHER, jumps=False, rounds_once=False, **traits):
        """Adds a step. `jumps` says that a small change of an operand can make a large one. `traits` are `Step`'s.

        The template is an expression, or with `writes` a statement that changes the first operand.
        """
        variables = [x for x in operands if isinstance(x, Variable)]
        noise = max(variable.noise for variable in variables)
        need(not jumps or noise < NOISY)
        model, code, writes = model or models.as_numpy(template), template.format(*operands), traits.get("writes")
        target = operands[0].name if writes else f"t{len(self.steps)}"
        names = tuple(map(str, operands))
        self.steps.append(Step(self.family, code if writes else f"{target} = {code}", target, names, model, **traits))
        try:
            values = [model(*(self._estimate_of(x, call) for x in operands)) for call in CALLS]
        except Exception as error:
            if not builtin_kinds(error):
                raise
            self.is_finished = len(self.steps) > 1 and self.chance(SHARE_OF_ERRORS_KEPT)
            raise Unsuitable from None
        self.need_room(np.size(values[0]))
        need(np.ndim(values[0]) <= 4)
        if np.asarray(values[0]).dtype.kind not in "fc":
            noise = EXACT
        elif noise or not all(map(_has_bits_to_spare, values)):
            noise = ROUNDED_ONCE if rounds_once and not noise else NOISY
        self.variables.pop(target, None)
        self.variables[target] = Variable(target, tuple(_estimate(x, kind) for x in values), kind, noise)
        return self.variables[target]

    @staticmethod
    def _estimate_of(operand, call):
        return operand.estimates[call] if isinstance(operand, Variable) else Snapshot(eval(operand, namespace()))
