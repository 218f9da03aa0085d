"""Encodings and level types: what a tensor's buffers mean. Imports neither xDSL nor LLVM."""
