#!/usr/bin/env python3
"""Puts questions to the real Arm NN: one JSON object per line in, one answer per line out. See README.md."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

HOME = Path(os.environ.get("ARMNN_ORACLE_HOME", "~/.cache/armnn-oracle")).expanduser()
LIBS = "root/usr/lib/aarch64-linux-gnu"
FP16_LIBRARY = HOME / "armv8.2" / "libarm_compute.so"
CPUS = {"armv8.0": "cortex-a53", "armv8.2": "cortex-a76", "pi5": "cortex-a76"}  # pi5 keeps Debian's build.
KERNEL_COMPILER = Path(__file__).resolve().with_name("probe") / "compile_kernel.py"


def emulator(cpu: str, home: Path = HOME) -> list:
    """The command that runs a probe on that CPU. The delegate's has a home of its own, with newer libraries."""
    if not (home / "probe").exists():
        sys.exit(f"oracle: run ./{'setup' if home == HOME else 'setup-delegate'} first")
    command = ["qemu-aarch64", "-cpu", CPUS[cpu], "-L", home / "root"]
    command += ["-E", f"LD_LIBRARY_PATH={home / LIBS}:{HOME / LIBS}", "-E", f"ARMNN_BACKENDS={HOME / LIBS}/armnn33"]
    command += ["-E", f"MALI_COMPILER={sys.executable} -S {KERNEL_COMPILER} {os.environ.get('MALI_OPTIMISE', '-O0')}"]
    if cpu == "armv8.2":
        if not FP16_LIBRARY.exists():
            sys.exit("oracle: --cpu armv8.2 needs ./setup-armv8.2 first")
        command += ["-E", f"LD_PRELOAD={FP16_LIBRARY}"]
    return command


def ask(
    verb: str, backends: str, questions: Iterable[dict], cpu: str = "armv8.0", environment: dict | None = None
) -> list[dict]:
    lines = [json.dumps(question) + "\n" for question in questions]
    variables = [word for name, value in (environment or {}).items() for word in ("-E", f"{name}={value}")]
    home = HOME / "delegate" if verb == "delegate" else HOME
    done = subprocess.run(
        [*emulator(cpu, home), *variables, home / "probe", verb, backends],
        input="".join(lines),
        text=True,
        capture_output=True,
        errors="replace",
    )
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    if len(answers) != len(lines):
        sys.exit(f"oracle: {len(answers)} answers to {len(lines)} questions\n{done.stderr[-2000:]}")
    for answer in answers:
        if "reason" in answer:
            answer["reason"] = answer["reason"].strip()
        for network in (answer, *answer.get("partitions", [])):
            if "dot" in network:
                network["placed"] = placed_layers(network.pop("dot"))
    return answers


def placed_layers(dot: str) -> list[dict]:
    """The optimised network's layers with the backend that each was given."""
    labels = re.findall(r"(?:LayerName : (.*?)\\l)?LayerType : (\w+)\\lBackendID : (\w+)", dot)
    return [{"name": name, "layer": layer, "backend": backend} for name, layer, backend in labels]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["support", "run", "model", "delegate", "capabilities"])
    parser.add_argument("backends", help="one backend, or a preference list such as CpuAcc,CpuRef")
    parser.add_argument("--cpu", choices=CPUS, default="armv8.0")
    args = parser.parse_args()
    asked = [{}] if args.verb == "capabilities" else [json.loads(line) for line in sys.stdin if line.strip()]
    for reply in ask(args.verb, args.backends, asked, args.cpu):
        print(json.dumps(reply))
