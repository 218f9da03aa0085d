"""The ops of each dialect, in the notation of `dialects.definition`. Names are those of MLIR 22."""
