"""Runs layers and models with torch, and times them."""
