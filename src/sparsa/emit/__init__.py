"""Mechanism: carries out any legal `Plan`. Nothing here chooses between two ways that both work."""
