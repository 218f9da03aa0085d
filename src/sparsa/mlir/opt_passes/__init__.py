"""The general passes of `mlir-opt` that `sparsa opt` offers too. No pipeline runs them."""
