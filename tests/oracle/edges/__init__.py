"""Drawers of cases that draw/ misses. Each module has `cases(seed, count)`."""
