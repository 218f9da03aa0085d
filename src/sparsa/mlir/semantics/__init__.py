"""Rewrites and checks that make a sparse tensor mean what the dense tensor with its elements means."""
