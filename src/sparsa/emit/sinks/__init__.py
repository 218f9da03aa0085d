"""The ways to write a result, one a file."""
