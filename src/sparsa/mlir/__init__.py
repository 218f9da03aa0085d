"""What only MLIR text needs. Array code imports none of it."""
