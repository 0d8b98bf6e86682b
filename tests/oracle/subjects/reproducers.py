"""Asks the real Arm NN whether reproducers get the verdicts of their originals."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import layerscope as ls

from .. import oracle
from ..recordings import read


def supported(backend, cases):
    return [answer.get("supported", False) for answer in oracle.ask("support", backend, cases)]


def saved(reproducers, folder):
    return [{"path": str(made.save(f"{folder}/{n}.tflite")[0])} for n, made in enumerate(reproducers)]


def of_layers(cases):
    """Counts, by form and by whether all three backends judge the reproducer as they judge its case."""
    made = [ls.reproducer(ls.Layer.from_dict(case)) for case in cases]
    filed = [n for n, one in enumerate(made) if one.tflite]
    with tempfile.TemporaryDirectory() as folder:
        answers = oracle.ask("model", "CpuRef", saved([made[n] for n in filed], folder))
    parsed = {
        n: next(layer for layer in answer["parsed"] if layer["layer"] == cases[n]["layer"])
        for n, answer in zip(filed, answers, strict=True)
        if "parsed" in answer
    }
    forms = {"json": {n: json.loads(one.to_json()) for n, one in enumerate(made)}, "tflite": parsed}
    wrong = {"json": set(), "tflite": set()}
    for backend in ("CpuRef", "CpuAcc", "GpuAcc"):
        truth = supported(backend, cases)
        for form, asked in forms.items():
            said = zip(asked, supported(backend, asked.values()), strict=True)
            wrong[form] |= {n for n, answer in said if answer != truth[n]}
    for form, numbers in wrong.items():
        print(*(f"{form}: {cases[n].get('id')} differs\n" for n in sorted(numbers)), sep="", end="")
    # An abort in Optimize() takes the parsed layers with it, so there the original has to abort too.
    lost = [n for n in filed if n not in parsed]
    aborts = {n: not ls.support(made[n].layer, "CpuRef", "armv8.0").runs for n in lost}
    print(*(f"tflite: {cases[n].get('id')} fails\n" for n in lost if not aborts[n]), sep="", end="")
    counts = Counter((form, n not in wrong[form]) for form, asked in forms.items() for n in asked)
    counts.update(("tflite", aborts[n]) for n in filed if n not in parsed)
    return counts


def of_model(plan):
    """Whether the real Arm NN fails on, or leaves to CpuRef, the reproducer of each problem just as the plan says."""
    problems = [p for p in plan.problems if p.operators and p.severity in ("fails", "falls back")]
    pairs = [(p, made) for p in problems if (made := ls.reproducer(plan, p.operators[0])).tflite]
    with tempfile.TemporaryDirectory() as folder:
        questions = [question | {"load": True} for question in saved([made for _, made in pairs], folder)]
        answers = oracle.ask("model", ",".join(plan.backends), questions, plan.target.name)
    real = [
        "fails" if "outputs" not in a else "falls back" if any(p["backend"] == "CpuRef" for p in a["placed"]) else ""
        for a in answers
    ]
    print(
        *(
            f"{plan.name}: {p.title}, but {o or 'runs'}\n"
            for (p, _), o in zip(pairs, real, strict=True)
            if o != p.severity
        ),
        sep="",
        end="",
    )
    return Counter(("operator", outcome == problem.severity) for (problem, _), outcome in zip(pairs, real, strict=True))


def add_arguments(parser):
    parser.add_argument("files", nargs="+", type=Path, help=".tflite models, or recorded cases as .jsonl.gz")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")


def compare(args):
    counts = Counter()
    for file in args.files:
        if file.suffix == ".tflite":
            counts += of_model(ls.plan(file, target="armv8.0"))
        else:
            counts += of_layers(read(file)[:: args.every])
    print(*(f"{form:9} {agrees!s:11} {count:,}" for (form, agrees), count in counts.items()), sep="\n")
    return any(agrees is False for _, agrees in counts)
