"""Measures the time and memory of a program's steps."""
