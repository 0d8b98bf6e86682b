"""What Neon and OpenCL share: Compute Library's common checks, and how Arm NN hands it a layer."""
