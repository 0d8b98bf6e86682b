"""Records a small set of cases that fires every rule, with the real Arm NN's answers, for the suite to replay."""

import argparse
import json
import sys

from .agreement import RECORDING, backend_rules, differences, drawn, recorded, verdicts, with_answers
from .record import TARGETS, can_ask, save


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="keep")
    parser.add_argument("--count", type=int, default=200, help="cases to draw of each layer type")
    args = parser.parse_args()
    if missing := [column for column, (_, cpu) in TARGETS.items() if not can_ask(cpu)]:
        print("Not recorded, for want of setup-armv8.2:", *missing)

    earlier = recorded() if RECORDING.exists() else []
    questions = [{key: value for key, value in case.items() if key not in ("armnn", "loads")} for case in earlier]
    pool = [case | {"features": set(features(case))} for case in (*questions, *drawn(args.seed, args.count))]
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


if __name__ == "__main__":
    sys.exit(main())
