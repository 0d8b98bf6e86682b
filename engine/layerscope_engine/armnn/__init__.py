"""All that is true of Arm NN, and could change with its release."""
