"""Verdicts on drawn layers, and whether the small ones then run. The recording is a small set that fires every rule."""

import json
from collections import Counter

from ..agreement import RECORDING, backend_rules, differences, drawn, recorded, verdicts, with_answers
from ..asking import TARGETS, can_ask
from ..recordings import save

COUNT = 100
RECORDED = ("keep", 200)
TARGET_RATES = {"sound": 0.998, "spoiled": 0.98, "edge": 0.98}


def add_arguments(parser):
    parser.add_argument("--layers", type=lambda text: text.split(","), help="draw only these types, as in Pad,Mean")
    parser.add_argument("--show", type=int, default=20, help="disagreements to print")


def compare(args):
    tried, missed, notes = Counter(), Counter(), []
    for case in with_answers(list(drawn(args.seed, args.count, args.layers))):
        kind = "edge" if case.get("edge") else "spoiled" if case.get("spoiled") else "sound"
        found = differences(case)
        tried.update((kind, column) for column in case["armnn"])
        missed.update((kind, column) for column in found)
        notes += found.values()
    for note in notes[: args.show]:
        print(note)
    rates = {group: 1 - missed[group] / count for group, count in sorted(tried.items())}
    for (kind, column), rate in rates.items():
        print(f"{kind:8} {column:15} {rate:8.2%} of {tried[kind, column]:,} (target {TARGET_RATES[kind]:.1%})")
    return any(rate < TARGET_RATES[kind] for (kind, _), rate in rates.items())


def features(case):
    """What a case shows, by layer type and column: its status for its data type, and each rule that it fires."""
    for column, verdict in verdicts(case).items():
        dtypes = [tensor.dtype for tensor in verdict.layer.sources + verdict.layer.results]
        yield case["layer"], column, (verdict.status, *dtypes[:1])
        for finding in verdict.reasons + verdict.cautions:
            yield case["layer"], column, finding.id


def covering(cases, shown):
    """The cases that show something beyond `shown`, taking sound ones first and small ones before large."""
    seen = set(shown)
    for case in sorted(cases, key=lambda case: ("spoiled" in case or "edge" in case, len(json.dumps(case["tensors"])))):
        if new := case["features"] - seen:
            seen |= new
            yield case


def record(args):
    """Asks again about the recorded cases, and adds drawn ones that show something new."""
    if missing := [column for column, (_, cpu) in TARGETS.items() if not can_ask(cpu)]:
        print("Not recorded, for want of setup-armv8.2:", *missing)

    earlier = recorded() if RECORDING.exists() else []
    questions = [{key: value for key, value in case.items() if key not in ("armnn", "loads")} for case in earlier]
    pool = [
        case | {"features": set(features(case))} for case in (*questions, *drawn(args.seed, args.count, args.layers))
    ]
    kept, shown = [], set()
    for _ in range(4):  # A case on which we disagree is left out, and another may fire its rules.
        chosen = list(covering(pool, shown))
        for case in chosen:
            del case["features"]
        pool = [case for case in pool if "features" in case]
        for case in with_answers(chosen):
            if notes := differences(case):
                print("Left out:", *notes.values())
            else:
                kept.append(case)
                shown.update(features(case))
    save(RECORDING, sorted(kept, key=lambda case: case["layer"]))
    unfired = backend_rules() - {feature for _, _, feature in shown}
    for rule in sorted(unfired):
        print(f"No case fires {rule}.")
    return bool(unfired)
