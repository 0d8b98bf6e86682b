"""Records a small set of cases that fires every rule, with the real Arm NN's answers, for the suite to replay."""

import argparse
import json
from pathlib import Path

from layerscope_engine.backends import RULES

from .agreement import ANSWERS, difference, drawn, read, verdicts, with_answers
from .record import save


def features(case, prefixes):
    """What a case shows: each status that it gets and each rule that it fires, by layer type and column."""
    for column, verdict in verdicts(case).items():
        yield case["layer"], column, verdict.status
        for finding in verdict.reasons + verdict.warnings:
            if finding.id.startswith(prefixes):
                yield case["layer"], column, finding.id


def covering(cases, prefixes, seen):
    """The cases that add a feature to `seen`, shortest first."""
    for case in sorted(cases, key=lambda case: len(json.dumps(case["tensors"]))):
        if new := set(features(case, prefixes)) - seen:
            seen |= new
            yield case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="writes answers/NAME.jsonl.gz")
    parser.add_argument("files", nargs="*", type=Path, help="more cases to choose from, as JSON lines")
    parser.add_argument("--layers", type=lambda text: text.split(","), help="layer types (default: all)")
    parser.add_argument("--prefix", type=lambda text: tuple(text.split(",")), default=("",), help="of the rule ids")
    parser.add_argument("--seed", default="keep")
    parser.add_argument("--count", type=int, default=200, help="cases to draw of each layer type")
    args = parser.parse_intermixed_args()

    path = ANSWERS / f"{args.name}.jsonl.gz"
    given = [case for file in [*args.files, *[path] * path.exists()] for case in read(file)]
    pool = [
        {"id": f"{case['layer']}-given", "descriptor": {}}
        | {k: v for k, v in case.items() if k not in ("armnn", "ran", "loads")}
        for case in [*given, *drawn(args.seed, args.count, args.layers)]
        if not args.layers or case["layer"] in args.layers
    ]
    kept, shown = [], set()
    for _ in range(4):  # A case on which we disagree is left out, and another may fire its rules.
        chosen = list(covering(pool, args.prefix, set(shown)))
        asked = set(map(id, chosen))
        pool = [case for case in pool if id(case) not in asked]
        for case in with_answers(chosen) if chosen else []:
            ours = verdicts(case)
            if notes := [note for column in case["armnn"] if (note := difference(case, column, ours[column]))]:
                print("disagrees:", notes[0][:400])
            else:
                kept.append(case)
                shown |= set(features(case, args.prefix))
    save(path, sorted(kept, key=lambda case: case["layer"]))
    fired = {rule for _, _, rule in shown}
    print("never fired here:", *sorted(rule for rule in RULES if rule.startswith(args.prefix) and rule not in fired))


if __name__ == "__main__":
    main()
