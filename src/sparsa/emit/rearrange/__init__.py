"""Moves entries in ways that no kernel describes, for arrays and MLIR programs alike. `moves` has the operations."""
