"""Translates a program to `linalg.generic` on tensors. Imported only when a kernel has to be compiled."""
