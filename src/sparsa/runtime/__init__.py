"""Loads object code and calls it. Imports no xDSL, so a cached kernel starts without the compiler."""
