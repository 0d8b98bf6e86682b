"""The compiler that fuses layers into steps, and its two engines: `cpu` and `cuda`."""
