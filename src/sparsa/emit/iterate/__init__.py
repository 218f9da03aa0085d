"""Iterators: how loops step through sparse levels, merge them, and look coordinates up."""
