"""The model view: the plan's settings, its verdict, its problems and fixes, and the layers as a graph and a table."""
