"""Computations on arrays as plain data, and their optimization. Imports no xDSL."""
