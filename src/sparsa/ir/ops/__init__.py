"""The ops of each dialect, in the notation of `ir.definition`. Names are those of MLIR 22."""
