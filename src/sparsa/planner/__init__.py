"""Policy: turns a kernel into a `Plan`. The heuristics live here, and their thresholds in `Tuning`."""
