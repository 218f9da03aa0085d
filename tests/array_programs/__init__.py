"""The fuzzer that draws array programs. `tests/fuzz_programs.py` runs it."""
