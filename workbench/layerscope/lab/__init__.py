"""What `layerscope lab` adds to JupyterLab: an extension that runs the start-up cell, and what that cell opens on."""
