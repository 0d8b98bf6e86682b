"""Small files of our own. `faults` once gave wrong answers; `saved` has each format as its first release wrote it."""

from pathlib import Path

FAULTS, SAVED = (Path(__file__).with_name(name) for name in ("faults", "saved"))
