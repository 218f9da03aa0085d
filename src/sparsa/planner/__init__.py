"""Policy: turns a kernel into a `Plan`. Every heuristic and threshold lives here."""
