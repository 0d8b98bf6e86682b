"""Drawers of cases that draw.py misses. Each module has `cases(seed, count)`."""
