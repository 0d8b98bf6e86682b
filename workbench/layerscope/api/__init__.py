"""What the names in `layerscope` do."""
