"""What a log tells of the Arm NN that wrote it: its release, its backends and its front end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from layerscope_engine.base.wording import listed

from ..releases import LIBRARY_VERSION
from .lines import without_escapes

MISSING_BACKENDS = (
    r"(?:Requested unknown backend|backend not registered:|invalid backend IDs:|backend IDs are invalid:"
    r"|None of the preferred backends) \[?(?P<backends>\w{1,40}(?:,? (?:Cpu|Gpu|Ethos|Tosa)\w{1,20}){0,8})"
)
NO_OPENCL = r"Couldn't find any (?:of the following )?OpenCL library"
_VERSION = re.compile(r"ArmNN v(\d{1,3}\.\d{1,3}\.\d{1,3}|20\d{6})")
_ADDED = re.compile(r"Delegate: Added backend (\w{1,40})")
_DELEGATE_MARKS = ("TfLiteArmnnDelegate", "TfLiteArmnnOpaqueDelegate", "by armnn_", "Failed to visit node")
_ASKED_BY_DELEGATE = re.compile(r"[A-Z\d]: not supported by a")


@dataclass(frozen=True, slots=True)
class DeviceSetup:
    version: str = ""
    """The library's own number, such as "33.0.0" for 23.08. Empty where the log does not give it."""
    missing: tuple[str, ...] = ()
    """The backends that were asked for and are not there."""
    used: tuple[str, ...] = ()
    """The backends that the delegate says it uses, in order. That of 23.08 does not say."""
    is_delegate: bool = False

    @property
    def missing_text(self) -> str:
        """The missing backends and what is left, as a sentence. Empty where none is missing."""
        if not self.missing:
            return ""
        left = f", so Arm NN runs only on {listed(self.used)}" if self.used else ""
        return f"{listed(self.missing)} {'is' if len(self.missing) == 1 else 'are'} missing on the device{left}."

    @property
    def release_text(self) -> str:
        """That the log is of another release, as a sentence. Empty where it is not, or does not say."""
        numbers = tuple(map(int, self.version.split(".")))[:2] if "." in self.version else (0, 0)
        if not self.version or numbers == LIBRARY_VERSION:
            return ""
        order = "later" if numbers > LIBRARY_VERSION else "earlier"
        return (
            f"The log's Arm NN, version {self.version}, is {order} than 23.08 (version 33.0). The rules describe "
            "23.08, and another release may differ."
        )

    @property
    def notes(self) -> Iterator[str]:
        return filter(None, (self.missing_text, self.release_text))


def setup_in(text: str) -> DeviceSetup:
    text = without_escapes(text)
    version, used = _VERSION.search(text), tuple(dict.fromkeys(_ADDED.findall(text)))
    missing = [name for names in re.findall(MISSING_BACKENDS, text) for name in re.findall(r"\w+", names)]
    is_delegate = any(mark in text for mark in _DELEGATE_MARKS) or bool(_ASKED_BY_DELEGATE.search(text))
    return DeviceSetup(version[1] if version else "", tuple(dict.fromkeys(missing)), used, is_delegate)
