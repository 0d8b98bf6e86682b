"""Errors, name lookup, wording, and reading and writing files."""
