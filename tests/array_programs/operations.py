"""The families of operations that a program is drawn from. Each function adds one to a `Builder`."""

import math
import random
import warnings

import numpy as np

from array_programs import inputs, keys, models
from array_programs.builder import DENSE, EITHER, EXACT, SPARSE, Builder, Variable, need
from array_programs.program import Program, namespace

SHARE_OF_LARGE_PROGRAMS = 0.08
MOST_STEPS = 6
MOST_TERMS = 40_000_000
MOST_FACTORS = 100
"""Of a `prod` in floating point. Whether a longer one overflows depends on its order."""

OPERATORS = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide, "%": np.remainder,
    "&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
}  # fmt: skip
ARITHMETIC = "+ + + - - * * * * / / // % & | ^ maximum minimum fmax hypot fmod copysign gcd".split()
COMPARISONS = "< <= > > >= == != logical_and logical_or logical_xor".split()
SMOOTH_UFUNCS = {np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.fmax, np.hypot, np.negative}
SMOOTH_UFUNCS |= {np.absolute, np.square, np.conjugate, np.tanh}
UNARY = "negative absolute square conjugate tanh exp expm1 log1p sqrt sign floor rint isnan isfinite logical_not invert"
UNARY += " isinf ceil trunc log exp2 positive"
REDUCTIONS = "sum sum sum sum mean mean max max min prod var std any all argmax argmin count_nonzero".split()
REDUCTIONS += "nansum nanmean nanmax nanmin nanargmax nanargmin nanvar ptp linalg.norm".split()


def _scalar(b, dtype):
    numbers = ["0", "1", "1", "2", "3", "-1"]
    if dtype.kind in "fc" or b.chance(0.2):
        numbers += ["0.5", "-1.5", "0.0", *(["inf", "nan"] if b.has_extremes else [])]
    if b.chance(0.08):
        numbers = ["True", "300", "1j", "np.float32(2)", "np.int8(-1)", "np.array(2.0)"]
    return b.rng.choice(numbers)


def _broadcastable(b, shape):
    """An array that broadcasts to the shape, or rarely one that does not."""
    if b.chance(0.02):
        return b.new_input([extent + 1 for extent in shape])
    if b.chance(0.35):
        shape = [1 if b.chance(0.4) else extent for extent in shape[b.rng.randint(0, len(shape)) :]]
    return b.of_shape(shape)


def _partner(b, array):
    return _scalar(b, array.dtype) if b.chance(0.35) else _broadcastable(b, array.shape)


def _binary(b, name, left, right):
    ufunc = OPERATORS.get(name) or getattr(np, name)
    template = f"{{0}} {name} {{1}}" if name in OPERATORS else f"np.{name}({{0}}, {{1}})"
    is_safe_divisor = not isinstance(right, Variable) or right.noise == EXACT
    is_safe_divisor = is_safe_divisor or right.always(lambda x: (x == 0) | (x.real > 0.01))
    return b.emit(
        template,
        left,
        right,
        model=models.elementwise(ufunc, template),
        pattern=models.ufunc_pattern(ufunc),
        jumps=ufunc not in SMOOTH_UFUNCS and not (ufunc is np.divide and is_safe_divisor),
    )


def _with_partner(b, names):
    array = b.pick()
    operands = [array, _partner(b, array)]
    _binary(b, b.rng.choice(names), *(operands if b.chance(0.7) else operands[::-1]))


def arithmetic(b):
    _with_partner(b, ARITHMETIC)


def comparison(b):
    _with_partner(b, COMPARISONS)


def _unary(b, name, array):
    ufunc = getattr(np, name)
    return b.emit(f"np.{name}({{0}})", array, pattern=models.ufunc_pattern(ufunc), jumps=ufunc not in SMOOTH_UFUNCS)


def unary(b):
    if b.chance(0.75):
        _unary(b, b.rng.choice(UNARY.split()), b.pick())
    else:
        templates = [
            "{0} ** 2",
            "{0} ** 3",
            "{0}.real",
            "{0}.imag",
            "np.round({0})",
            "np.nan_to_num({0}, True, 0, 4, -4)",
        ]
        b.emit(b.rng.choice(templates), b.pick(), jumps=True)


def selection(b):
    array = b.pick()
    if b.chance(0.6):
        b.emit("np.where({0}, {1}, {2})", array, _partner(b, array), _partner(b, array), jumps=True)
    else:
        need(array.dtype.kind != "c")
        b.emit("np.clip({0}, {1}, {2})", array, b.rng.choice(["0", "1", "None"]), _partner(b, array))


def computed_fill(b):
    """Fills that depend on data, or that come back to zero."""
    array = b.pick(lambda x: x.kind != DENSE and x.size)
    style = b.rng.randrange(5)
    if style == 0:
        _binary(b, "-", _unary(b, "exp", array), "1")
    elif style == 1:
        need(array.dtype.kind != "c" and array.always(lambda x: x >= 0))
        _unary(b, "log", _binary(b, "+", array, "1"))
    elif style == 2:
        total = b.emit(f"{{0}}.sum({keys.draw_axis(b.rng, array.ndim)}, keepdims=True)", array, accumulates=True)
        _binary(b, "/", array, total)
    else:
        name = b.rng.choice(["mean", "max", "min", "sum"])
        scalar = b.emit(f"{{0}}.{name}()", array, accumulates=name in ("mean", "sum"), rounds_once=True)
        _binary(b, b.rng.choice([">", ">", "<", "==", "-", "+", "*", "/", "minimum", "maximum"]), array, scalar)


def _is_castable(operand, dtype):
    """NumPy leaves it open what a float becomes that the integer type cannot hold."""
    if not isinstance(operand, Variable) or dtype.kind not in "iu" or operand.dtype.kind not in "fc":
        return True
    limits = np.iinfo(dtype)
    return operand.noise == EXACT and operand.always(lambda x: (x.real >= limits.min) & (x.real < min(limits.max, 1e4)))


def conversion(b):
    style = b.rng.randrange(7)
    if style < 2:
        array, dtype = b.pick(), inputs.draw_dtype(b.rng)
        need(_is_castable(array, dtype))
        b.emit(f"{{0}}.astype('{dtype}')", array, pattern=models.same_pattern, jumps=dtype.kind not in "fc")
    elif style < 4:
        array = b.pick()
        format = inputs.draw_format(b.rng, array.ndim)
        b.emit(f"sa.asarray({{0}}, {format!r})", array, model=models.unchanged, kind=SPARSE, jumps=True)
    elif style == 4:
        b.emit("{0}.todense()", b.pick_sparse(), model=models.unchanged, kind=DENSE)
    elif style == 5:
        b.emit("{0}.prune()", b.pick_sparse(), model=models.unchanged, pattern=models.unlike_fill, jumps=True)
    else:
        b.emit(b.rng.choice(["np.zeros_like({0})", "np.ones_like({0})", "np.full_like({0}, 2)"]), b.pick())


def copy_or_view(b):
    array = b.pick()
    template = b.rng.choice(["{0}.copy()", "{0}.copy()", "{0}", "{0}.T", "{0}[...]", "{0}[::-1]", "{0}.reshape(-1)"])
    is_same = template in ("{0}", "{0}.copy()")
    b.emit(template, array, kind=array.kind if is_same else EITHER, pattern=models.same_pattern if is_same else None)


def in_place(b):
    style = b.rng.randrange(10)
    target = b.new_input(b.pick().shape, DENSE) if style < 3 else b.pick(lambda x: x.kind == DENSE or style > 4)
    if b.chance(0.2):
        alias = b.rng.choice(["{0}", "{0}", "{0}.T", "{0}[1:]"] if target.kind == DENSE else ["{0}"])
        target = b.emit(alias, target, kind=target.kind)
    name = b.rng.choice("+ + + - * * / // & |".split())
    ufunc, other = OPERATORS[name], _partner(b, target)
    # What a write does to other names is not followed, so it must not bring in noise.
    traits = {"writes": True, "kind": target.kind, "jumps": True}
    need(name != "/" or other in ("2", "0.5", "-1", "0"))
    need(not isinstance(other, Variable) or other.noise == EXACT)
    if target.kind == DENSE and target.ndim and b.chance(0.15):
        template = f"np.{ufunc.__name__}({{1}}, {{2}}, out={{0}})"
        b.emit(template, target, b.of_shape(target.shape), other, model=models.written_out(ufunc), **traits)
    elif target.kind == DENSE and target.ndim and b.chance(0.05):
        key = keys.draw_key(b.rng, target.shape)
        operands = target, f"np.s_[{key}]", "1"
        b.emit(f"{{0}}[{key}] = {{2}}", *operands, model=models.item_assignment, **traits)
    else:
        traits["kind"] = DENSE if target.kind == DENSE else EITHER
        result = b.emit(f"{{0}} {name}= {{1}}", target, other, model=models.in_place(ufunc), **traits)
        need(target.kind != EITHER or (result.shape, result.dtype) == (target.shape, target.dtype))


def repetition(b):
    """Two results that fusion sees as one."""
    array, template = b.pick(), b.rng.choice(["{0} + {0}", "{0}.sum(-1)", "{0}.T.copy()", "np.cumsum({0})"])
    for _ in range(2):
        b.emit(template, array, accumulates="sum" in template)


def _key_for(b, array):
    """The key as a template, in which it is operand 1, and as an operand."""
    if array.ndim and array.shape[0] and b.chance(0.1):
        return "{1}", b.new_indices(array.shape[0])
    key = keys.draw_key(b.rng, array.shape)
    return key, f"np.s_[{key}]"


def indexing(b):
    if len(b.steps) > 1 and b.chance(0.08):
        array = b.pick_sparse(lambda x: x.ndim)
        mask = _binary(b, ">", b.of_shape(array.shape), "0")
        b.emit("{0}[{1}]", array, mask, is_refused_by_jit=True)
        b.is_finished = True  # The shape depends on data.
    else:
        array = b.pick()
        text, key = _key_for(b, array)
        b.emit(f"{{0}}[{text}]", array, key)


def update(b):
    array = b.pick_sparse()
    is_masked = array.ndim > 0 and b.chance(0.1)
    if is_masked:
        text, key, shape = "{1}", _binary(b, ">", b.of_shape(array.shape), "1"), ()
    else:
        text, key = _key_for(b, array)
        try:
            cells = key.estimates[0].values if isinstance(key, Variable) else eval(key, namespace())
            shape = np.broadcast_to(0, array.shape)[cells].shape
        except IndexError:
            shape = ()
    name = b.rng.choice(["set", "set", "add"])
    if len(shape) == 1 and shape[0] <= keys.LONGEST_LIST and b.chance(0.3):
        values = str([b.rng.choice([0, 1, 2, 3, 3, 300]) for _ in range(shape[0])])
    elif shape and b.chance(0.5):
        values = _broadcastable(b, shape)
    else:
        values = b.rng.choice(["0", str(array.estimates[0].fill), _scalar(b, array.dtype)])
    need(_is_castable(values, array.dtype))
    b.emit(
        f"{{0}}.at[{text}].{name}({{2}})",
        array,
        key,
        values,
        model=models.at_set if name == "set" else models.at_add,
        pattern=models.erased_pattern if name == "set" else None,
        jumps=True,
        accumulates=name == "add",
        is_refused_by_jit=is_masked,
    )


def stored(b):
    array, rng = b.pick_sparse(lambda x: x.ndim), b.rng
    style, axis = rng.randrange(8), rng.randrange(-array.ndim, array.ndim)
    if style < 3:
        name, over = (
            rng.choice(["sum", "mean", "min", "max", "count"]),
            (keys.draw_axes(rng, array.ndim), b.chance(0.3)),
        )
        model = models.stored_reduction(name, *over)
        b.emit(f"{{0}}.stored.{name}{over}", array, model=model, accumulates=name in ("sum", "mean"))
    elif style == 3:
        body = rng.choice(["{0} + 1", "{0} * 2", "{0} * 0", "abs({0})", "{0} > 1", "{0} * {0} - 1"])
        template = f"{{0}}.stored.map(lambda v: {body.format('v')})"
        b.emit(template, array, model=models.stored_map(body), pattern=models.same_pattern, kind=SPARSE, jumps=True)
    elif style == 4:
        traits = {"pattern": models.same_pattern, "accumulates": True, "jumps": True}
        b.emit(f"{{0}}.stored.softmax({axis})", array, model=models.softmax(axis), **traits)
    elif style == 5:
        template, model = rng.choice(
            [
                ("{0}.pattern", lambda array: array.pattern),
                ("{0}.with_values({0}.values * 2)", models.stored_map("{0} * 2")),
            ]
        )
        b.emit(template, array, model=model, pattern=models.same_pattern)
    else:
        parameters = rng.choice([0, 1, 1, 2, 3, 40]), axis, b.chance(0.7)
        model, pattern = models.topk(*parameters)
        b.emit(f"{{0}}.stored.topk{parameters}", array, model=model, pattern=pattern, jumps=True)


def reduction(b):
    array, name = b.pick(), b.rng.choice(REDUCTIONS)
    if b.chance(0.07):
        b.emit(f"np.cumsum({{0}}, {b.rng.choice([None, keys.draw_axis(b.rng, array.ndim)])})", array, accumulates=True)
        return
    axis = keys.draw_axes(b.rng, array.ndim)
    need(isinstance(axis, int | None) or not ("arg" in name or "norm" in name))
    need(name != "prod" or array.dtype.kind in "biu" or array.size <= MOST_FACTORS)
    options = f"axis={axis}" + (", keepdims=True" if b.chance(0.35) else "")
    if name in ("sum", "prod") and array.dtype.kind in "biu" and b.chance(0.2):
        options += f", dtype='{b.rng.choice(['i1', 'u1', 'i4', 'u8'])}'"
    accumulates = name.removeprefix("nan") in ("sum", "mean", "prod", "var", "std", "linalg.norm")
    jumps = not accumulates and name.removeprefix("nan") not in ("min", "max")
    b.emit(f"np.{name}({{0}}, {options})", array, accumulates=accumulates, jumps=jumps or array.dtype.kind == "c")


def _factors(b, first, subscripts):
    """The operands of a contraction that starts with `first`."""
    labels = subscripts.split("->")[0].split(",")
    extents, operands = dict(zip(labels[0], first.shape)), [first]
    for own in labels[1:]:
        for label in own:
            extents.setdefault(label, b.rng.choice([*inputs.SMALL_EXTENTS[:8], *first.shape, *first.shape]))
        need(math.prod(extents.values()) <= MOST_TERMS)
        operands.append(b.of_shape([extents[label] for label in own]))
    b.need_room(math.prod(extents[label] for label in subscripts.split("->")[1]))
    return operands


def _matmul_subscripts(b, rank):
    """Half of the time, the operand of this rank is the right one. Gives whether it is."""
    other = b.rng.choice([1, 2, 2, 2, max(rank, 2)])
    is_right = b.chance(0.3)
    left_rank, right_rank = (other, rank) if is_right else (rank, other)
    left, right = "abij"[-left_rank:], "abjk"[-right_rank:] if right_rank > 1 else "j"
    result = "".join(label for label in "abik" if label in left + right)
    return left, right, result, is_right


def matrix_product(b):
    array = b.pick(lambda x: x.ndim)
    left, right, result, is_right = _matmul_subscripts(b, array.ndim)
    subscripts = f"{left},{right}->{result}"
    operands = _factors(b, array, f"{right},{left}->{result}")[::-1] if is_right else _factors(b, array, subscripts)
    model, style = models.product("{0} @ {1}", subscripts), b.rng.randrange(10)
    if style == 0:
        name = b.rng.choice(list(models.SEMIRINGS))
        need(name == "or_and" or all(x.dtype.kind == "f" and x.always(np.isfinite) for x in operands))
        model = models.semiring_product(name, subscripts)
        b.emit(f"sa.matmul({{0}}, {{1}}, semiring={name!r})", *operands, model=model, jumps=True)
    elif style == 1:
        complement, mask = b.chance(0.3), b.of_shape(np.shape(model(*(x.estimates[0] for x in operands))))
        template = f"sa.matmul({{0}}, {{1}}, mask={{2}}, complement={complement})"
        b.emit(template, *operands, mask, model=models.masked(model, complement), accumulates=True, jumps=True)
    else:
        product = b.emit("{0} @ {1}", *operands, model=model, accumulates=True)
        if style < 4:
            _binary(b, "*", b.new_input(product.shape, SPARSE), product)


def contraction(b):
    array, rng = b.pick(), b.rng
    own, style = "ijkl"[: array.ndim], rng.randrange(6)
    if style == 0:
        other = b.of_shape([rng.choice([1, 2, 3]) for _ in own])
        b.need_room(array.size * other.size)
        operands = rng.sample([array, other], 2)
        subscripts = f"{own},{own.upper()}->{''.join(label + label.upper() for label in own)}"
        model = models.product("np.kron({0}, {1})", subscripts, skips_dense_zeros=True)
        b.emit("np.kron({0}, {1})", *operands, model=model, pattern=models.kron_pattern, jumps=True)
        return
    if style == 1:
        count = rng.randint(0, array.ndim)
        kept, summed = own[: array.ndim - count], own[array.ndim - count :]
        template, subscripts = f"np.tensordot({{0}}, {{1}}, {count})", f"{own},{summed}m->{kept}m"
    elif style == 2 and array.dtype.kind != "c":
        template, subscripts = "np.vdot({0}, {1})", f"{own},{own}->"
    else:
        labels = [own, *("".join(rng.sample(own + "mn", rng.randint(1, 2))) for _ in range(rng.choice([0, 1, 1, 2])))]
        used = sorted(set("".join(labels)))
        subscripts = f"{','.join(labels)}->{''.join(rng.sample(used, rng.randint(0, min(len(used), 3))))}"
        template = f"np.einsum('{subscripts}', {', '.join(f'{{{n}}}' for n in range(len(labels)))})"
    operands = _factors(b, array, subscripts)
    # With inf, the order of contractions shows, as does summing first over an index that only one operand has.
    is_one_step = len(operands) < 3 and all(subscripts.count(label) > 1 for label in subscripts if label.isalpha())
    need(len(operands) < 2 or is_one_step or all(x.always(np.isfinite) for x in operands))
    b.emit(template, *operands, model=models.product(template, subscripts), accumulates=True)


def join(b):
    array = b.pick(lambda x: x.ndim)
    axis, name = b.rng.randrange(array.ndim), b.rng.choice(["concatenate", "concatenate", "stack", "vstack", "hstack"])
    operands = [array]
    for _ in range(b.rng.choice([1, 1, 2])):
        shape = list(array.shape)
        if name == "concatenate" and b.chance(0.5):
            shape[axis] = b.rng.randint(0, 3)
        operands.insert(b.rng.randint(0, len(operands)), b.of_shape(shape))
    listed = ", ".join(f"{{{number}}}" for number in range(len(operands)))
    b.emit(f"np.{name}([{listed}]{'' if name[0] in 'vh' else f', {axis}'})", *operands)


def _other_shape(rng, size):
    shape = []
    for _ in range(rng.randint(0, 3)):
        shape.append(rng.choice([n for n in range(1, 21) if size % n == 0]))
        size //= shape[-1]
    shape.insert(rng.randint(0, len(shape)), rng.choice([-1, size]))
    return tuple(shape)


def shaping(b):
    array, rng = b.pick(), b.rng
    axis, other_axis = keys.draw_axis(rng, array.ndim), keys.draw_axis(rng, array.ndim)
    extent = array.shape[axis] if axis < array.ndim else 1
    deleted = rng.choice([keys.draw_list(rng, extent, 2), f"np.s_[{keys.draw_slice(rng, extent)}]"])
    templates = [
        f"{{0}}.reshape({_other_shape(rng, array.size)})",
        f"{{0}}.reshape({_other_shape(rng, array.size)}, order={rng.choice('CF')!r})",
        f"np.transpose({{0}}, {rng.sample(range(array.ndim), array.ndim)})",
        f"np.moveaxis({{0}}, {axis}, {other_axis})",
        "{0}.T",
        "np.ravel({0})",
        "np.squeeze({0})",
        f"np.expand_dims({{0}}, {axis})",
        f"np.broadcast_to({{0}}, {(2, *(3 if n == 1 else n for n in array.shape))})",
        f"np.flip({{0}}, {keys.draw_axes(rng, array.ndim)})",
        f"np.roll({{0}}, {rng.randint(-3, 5)}, {rng.choice([axis, None])})",
        f"np.pad({{0}}, {rng.choice([1, (0, 2), (1, 0)])}, constant_values={rng.choice([0, 0, 1])})",
        f"np.tile({{0}}, {rng.choice([2, (2, 1), (1, 2)])})",
        f"np.repeat({{0}}, {rng.randint(0, 3)}, {rng.choice([axis, None])})",
        f"np.take({{0}}, {keys.draw_list(rng, extent, rng.randint(1, 4))}, {axis})",
        f"np.delete({{0}}, {deleted}, {axis})",
        f"np.array_split({{0}}, 3, {axis})[{rng.randrange(3)}]",
        f"np.diff({{0}}, axis={axis})",
    ]
    if array.ndim > 1:
        templates += [f"np.{name}({{0}}, {rng.randint(-2, 2)})" for name in ("tril", "triu", "diagonal", "trace")]
    if array.ndim == 2 or (array.ndim == 1 and not b.is_large):
        templates.append(f"np.diag({{0}}, {rng.randint(-2, 2)})")
    template = rng.choice(templates)
    b.emit(template, array, accumulates="trace" in template)


WEIGHTS = {
    arithmetic: 12, comparison: 7, unary: 5, selection: 3, computed_fill: 6, conversion: 5, copy_or_view: 5,
    in_place: 10, indexing: 8, update: 10, stored: 9, reduction: 9, matrix_product: 8, contraction: 5, join: 4,
    shaping: 8, repetition: 2,
}  # fmt: skip


def draw_program(seed):
    rng = random.Random(seed)
    b = Builder(rng, rng.random() < SHARE_OF_LARGE_PROGRAMS)
    b.new_input(inputs.draw_shape(rng, b.is_large), SPARSE, b.dtype)
    length = rng.randint(2, MOST_STEPS)
    while len(b.steps) < length and not b.is_finished:
        with warnings.catch_warnings(action="ignore"):
            b.attempt(rng.choices(list(WEIGHTS), list(WEIGHTS.values()))[0], MOST_STEPS)
    read = {name for step in b.steps for name in step.operands}
    unread = [step.target for step in b.steps if step.target not in read]
    others = rng.choices(list(b.variables), k=rng.choice([0, 0, 1, 2]))
    is_exact = all(variable.noise == EXACT for variable in b.variables.values())
    results = (*unread, *others) or (b.steps[-1].target,)
    return Program(b.inputs, tuple(b.steps), results, rng.randint(1, 4), is_exact, b.is_large)
