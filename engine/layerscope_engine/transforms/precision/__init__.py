"""Changes a float model's precision, to int8 or to Float16. `runtime/calibration.py` measures what int8 needs."""
