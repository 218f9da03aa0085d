"""IR-to-IR passes, one a file."""
