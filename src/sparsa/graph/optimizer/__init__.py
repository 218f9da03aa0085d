"""Chooses how to evaluate sums of products, from statistics of their operands."""
