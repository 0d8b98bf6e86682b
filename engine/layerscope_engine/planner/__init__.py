"""What Optimize() and LoadNetwork() do with a network."""
