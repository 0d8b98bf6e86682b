"""What a real device printed: Arm NN's profiles and its warnings, read and matched to rules and plans."""
