"""Lowers the ops that only written programs have."""
