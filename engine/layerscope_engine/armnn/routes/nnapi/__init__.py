"""Arm's NNAPI driver."""
