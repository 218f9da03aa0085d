"""The compiler's options, declared once. `None` leaves a decision to the planner."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    vl: int | None = None
    """Lanes in a vector; 0 keeps loops scalar."""

    parallelization_strategy: str | None = None
    """Which loops may run on several threads; "none" keeps all of them serial."""

    reassociate_fp_reductions: bool = True
    """Whether a floating-point reduction may be summed in another order."""

    s2s_strategy: str = "auto"
    """How a conversion reorders entries: "auto", "direct" or "via-coo"."""
