"""The sample log in assets/logs: the real Arm NN's warnings and profile of a sample model."""

import tempfile
from pathlib import Path

from .. import oracle

ASSETS = Path(__file__).parents[3] / "assets"
NOTICE = "Arm NN 23.08 printed this under emulation: the format is real, and the times are not a device's."


def log_of(model, backends="CpuAcc,CpuRef", cpu="armv8.0", **options):
    """Optimize()'s warnings as its logger prints them, then the profile."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile")
        question = {"path": str(model), "load": True, "run": True, "profile": str(profile), **options}
        (answer,) = oracle.ask("model", backends, [question], cpu)
        lines = [f"Warning: {message}" for message in answer.get("messages", ())]
        lines += [f"Error: {answer['throws']}"] if "throws" in answer else []
        return "\n".join([*lines, profile.read_text() if profile.exists() else ""])


def record(args):
    log = log_of(ASSETS / "models" / "fallback.tflite", iterations=4, details=True)
    (ASSETS / "logs" / "fallback.log").write_text(f"{NOTICE}\n{log}")
