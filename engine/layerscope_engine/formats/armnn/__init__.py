""".armnn files, which Arm NN's serializer writes: their records, and what those mean."""

from .records import File, Record
from .source import ArmnnSource, read

__all__ = ["ArmnnSource", "File", "Record", "read"]
