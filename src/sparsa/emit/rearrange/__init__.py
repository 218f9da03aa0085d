"""Moves entries in ways that no kernel describes: slicing, joining and reshaping."""
