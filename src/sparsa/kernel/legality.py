"""What makes a plan legal: the emitter gives the kernel's result for every plan that passes."""

from sparsa.kernel.plan import Method, Plan


def why_illegal(plan: Plan, converts_inputs: bool = False) -> str | None:
    """The precondition that the plan fails, if any.

    An order need not suit an input, whose levels are then searched, or with `converts_inputs` converted first.
    """
    space, order, body = plan.space, plan.order, plan.space.kernel.body
    if sorted(order) != sorted(space.loops):
        return "the order must name each loop once"
    if [loop for loop in order if loop in space.sequence] != space.sequence:
        return "loops with side effects, or of a reduction that is not associative, must keep their order"
    searched = [] if converts_inputs else space.discordant(order)
    if not all(space.kernel.inputs[operand].encoding.is_sorted for operand in searched):
        return "an unordered input must be walked in the order of its levels"
    if any(space.kernel.inputs[operand].encoding.is_padded for operand in searched):
        return "a padded input must be walked in the order of its levels"
    if searched and (plan.vectors or plan.unrolls or plan.collapsed):
        return "loops in vectors, unrolled or collapsed need an order that suits every input"
    is_unmergeable = body.previous is not None and (body.combiner is None or body.combiner.is_ordered)
    if plan.output.method is Method.COLLECT and not plan.output.is_once and is_unmergeable:
        return "a collected entry must be reached once, unless its partial results can be merged"
    if body.has_effects and (plan.threads or plan.inner_threads or plan.vectors):
        return "a body with side effects must run one point at a time"
    return None
