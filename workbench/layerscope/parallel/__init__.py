"""Spreads tasks over workers, and shows their progress."""
