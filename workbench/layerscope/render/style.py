"""How statuses and backends look. The colours, Okabe and Ito's and one of Tol's, suit colour-blind people."""

from typing import NamedTuple

from layerscope_engine.support import Outcome, Severity, Status, backend_names


class Look(NamedTuple):
    symbol: str
    label: str
    colour: str
    meaning: str

    @property
    def tint(self) -> str:
        """A see-through background that leaves text readable on a light or a dark page."""
        return f"{self.colour}38"

    def __str__(self) -> str:
        return f"{self.symbol} {self.label}"


STATUS_LOOKS = {
    Status.NATIVE: Look("✓", "native", "#009E73", "The backend runs the layer as it is."),
    Status.VIA_FP32: Look("≈", "via Float32", "#56B4E9", "It runs, but Float16 is converted to Float32 and back."),
    Status.WRONG_VALUES: Look("≠", "wrong values", "#882255", "It loads and runs, and computes something else."),
    Status.FAILS_AT_LOAD: Look("!", "fails at load", "#E69F00", "The check says yes, and the network then fails."),
    Status.UNSUPPORTED: Look("✕", "unsupported", "#D55E00", "The backend refuses the layer."),
    Status.CRASHES: Look("‼", "crashes", "#CC79A7", "The support check itself throws or segfaults."),
}

NEUTRAL = "#8C8C8C"

OUTCOME_LOOKS = {
    Outcome.ACCELERATED: STATUS_LOOKS[Status.NATIVE],
    Outcome.FALLS_BACK: Look("↓", "falls back", "#E69F00", "The model runs, with some layers on another backend."),
    Outcome.WRONG_VALUES: STATUS_LOOKS[Status.WRONG_VALUES],
    Outcome.FAILS: Look("✕", "does not run", "#D55E00", "The model does not load, or its first run fails."),
}

SEVERITY_LOOKS = {
    Severity.FAILS: OUTCOME_LOOKS[Outcome.FAILS],
    Severity.FAILS_TO_RUN: OUTCOME_LOOKS[Outcome.FAILS],
    Severity.WRONG_VALUES: OUTCOME_LOOKS[Outcome.WRONG_VALUES],
    Severity.FALLS_BACK: OUTCOME_LOOKS[Outcome.FALLS_BACK],
    Severity.CONVERTS: STATUS_LOOKS[Status.VIA_FP32],
    Severity.ALLOWED: Look("≠", "allowed", NEUTRAL, "It computes something else, and you have accepted that."),
    Severity.WARNS: Look("i", "warning", NEUTRAL, "Something is odd, but no value moves by more than rounding."),
}

SWEEP_LOOKS: dict[str, Look] = {
    **{status.value: look for status, look in STATUS_LOOKS.items()},
    "falls_back": OUTCOME_LOOKS[Outcome.FALLS_BACK],
    "fails": OUTCOME_LOOKS[Outcome.FAILS],
    "invalid": Look("·", "invalid", NEUTRAL, "These values make no layer or model."),
}

_BACKEND_COLOURS = ("#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")


def backend_colour(name: str) -> str:
    """A colour for each registered backend, and grey for anything else, such as LiteRT."""
    names = backend_names()
    return _BACKEND_COLOURS[names.index(name) % len(_BACKEND_COLOURS)] if name in names else NEUTRAL
