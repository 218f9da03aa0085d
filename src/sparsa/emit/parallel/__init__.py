"""Shares the outermost loop among threads."""
