"""The backends and settings that the subjects ask about, and the forms in which answers are kept."""

import re
from collections import Counter

from . import oracle

TARGETS = {
    "CpuRef": ("CpuRef", "armv8.0"),
    "CpuAcc/armv8.0": ("CpuAcc", "armv8.0"),
    "CpuAcc/armv8.2": ("CpuAcc", "armv8.2"),
    "GpuAcc": ("GpuAcc", "armv8.0"),
}
PLANS = [
    ("CpuRef", "armv8.0", False),
    ("CpuAcc", "armv8.0", False),
    ("CpuAcc,CpuRef", "armv8.0", False),
    ("CpuAcc,CpuRef", "armv8.0", True),
    ("CpuAcc,CpuRef", "armv8.2", False),
    ("CpuAcc,CpuRef", "armv8.2", True),
    ("GpuAcc,CpuAcc,CpuRef", "armv8.0", False),
    ("GpuAcc,CpuRef", "armv8.0", True),
]


def can_ask(cpu):
    return cpu != "armv8.2" or oracle.FP16_LIBRARY.exists()


def with_verdicts(cases):
    for target, (backend, cpu) in TARGETS.items():
        if can_ask(cpu):
            for case, answer in zip(cases, oracle.ask("support", backend, cases, cpu), strict=False):
                case.setdefault("armnn", {})[target] = answer
    return cases


def summarise(answer):
    if "throws" in answer or "crashes" in answer:
        return {"loads": False, "error": answer.get("throws") or answer["crashes"]}
    layers = [layer for layer in answer["placed"] if layer["layer"] not in ("Input", "Output", "Constant")]
    on_reference = [layer["name"] for layer in layers if layer["backend"] == "CpuRef" and layer["layer"] != "MemCopy"]
    return {
        "loads": True,
        "layers": Counter(f"{layer['layer']}@{layer['backend']}" for layer in layers),
        "operators_on_cpuref": sorted({int(n) for name in on_reference for n in re.findall(r":0:(\d+)", name)}),
    }
