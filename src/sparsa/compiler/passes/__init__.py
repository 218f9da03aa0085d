"""The IR-to-IR passes that every compilation runs, one a file."""
