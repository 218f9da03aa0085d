"""Draws the source of indexing keys and of axes."""

LONGEST_LIST = 4


def draw_axis(rng, rank):
    """Now and then one that does not exist."""
    return rng.randrange(-rank, rank) if rank and rng.random() < 0.98 else rank + 1


def draw_axes(rng, rank):
    chance = rng.random()
    if chance < 0.2 or not rank:
        return None
    return draw_axis(rng, rank) if chance < 0.8 else tuple(rng.sample(range(rank), rng.randint(1, rank)))


def draw_index(rng, extent):
    return rng.randrange(-extent, extent) if extent and rng.random() < 0.99 else extent


def draw_slice(rng, extent):
    start, stop = (rng.choice(["", "", rng.randint(-extent - 1, extent + 1)]) for _ in range(2))
    return f"{start}:{stop}{rng.choice(['', '', '', ':2', ':3', ':-1', ':-2'])}"


def draw_list(rng, extent, count):
    return str([draw_index(rng, extent) for _ in range(count)])


def draw_selection(rng, extent):
    """A list, an array or a mask of any length."""
    period = rng.choice([2, 3])
    return rng.choice(
        [
            draw_list(rng, extent, rng.randint(0, LONGEST_LIST)),
            f"np.arange({extent})[::-{period}]",
            f"np.arange({extent}) % {period} == {rng.randrange(2)}",
        ]
    )


def draw_key(rng, shape):
    """What goes between the brackets."""
    style = rng.choices(["basic", "one list", "paired lists", "mesh", "mask"], [5, 4, 2, 1, 1])[0]
    if not shape:
        return rng.choice(["()", "...", "None"])
    if style == "mesh":
        return f"np.ix_({', '.join(draw_list(rng, n, rng.randint(1, LONGEST_LIST)) for n in shape[:3])})"
    if style == "mask":
        return f"np.indices({shape[: rng.randint(1, len(shape))]}).sum(0) % 3 == 0"
    items = [rng.choice([":", draw_slice(rng, n), draw_slice(rng, n), str(draw_index(rng, n))]) for n in shape]
    dims, count = rng.sample(range(len(shape)), len(shape)), rng.randint(1, LONGEST_LIST)
    if style == "one list":
        items[dims[0]] = draw_selection(rng, shape[dims[0]])
    if style == "paired lists":
        for dim in dims[: rng.randint(2, 3)]:
            items[dim] = rng.choice(["{}", "{}", "{}", "np.c_[{}]"]).format(draw_list(rng, shape[dim], count))
    if rng.random() < 0.3:
        first = rng.randint(0, len(items))
        items[first : rng.randint(first, len(items))] = ["..."]
    elif rng.random() < 0.3:
        del items[rng.randint(1, len(items)) :]
    if rng.random() < 0.12:
        items.insert(rng.randint(0, len(items)), "None")
    return ", ".join(items)
