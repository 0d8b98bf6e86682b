"""The sample models, logs and notebooks that ship in the package."""

from pathlib import Path

from layerscope_engine.base.errors import Vocabulary


def data_folder(name: str) -> Path:
    """The installed `models`, `logs` or `notebooks` folder."""
    from importlib.resources import files

    return Path(str(files("layerscope_data") / name))


def _samples() -> dict[str, Path]:
    return {file.stem: file for file in sorted(data_folder("models").glob("*.tflite"))}


def sample_names() -> tuple[str, ...]:
    """Lists the names of the sample models."""
    return tuple(_samples())


def sample_path(name: str) -> Path:
    """Returns the path of a sample's file.

    Args:
        name: One of `sample_names()`, or "fallback.log": what the real Arm NN printed for the sample "fallback".
    """
    samples = _samples() | {file.name: file for file in data_folder("logs").glob("*.log")}
    return Vocabulary("sample", samples, {file.name: file for file in samples.values()})[name]
