"""Runs a loop in vectors."""
