"""From a Model to another: fixes, variations and reproducers."""
