"""Asks the real Arm NN about freshly drawn layers, and prints how often layerscope agrees."""

import argparse
import secrets
import sys
from collections import Counter

from .agreement import differences, drawn, with_answers

TARGET_RATES = {"sound": 0.998, "spoiled": 0.98, "edge": 0.98}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default=secrets.token_hex(4))
    parser.add_argument("--count", type=int, default=100, help="cases to draw of each layer type")
    parser.add_argument("--layers", type=lambda text: text.split(","))
    parser.add_argument("--show", type=int, default=20, help="disagreements to print")
    args = parser.parse_args()

    tried, missed, notes = Counter(), Counter(), []
    for case in with_answers(list(drawn(args.seed, args.count, args.layers))):
        kind = "edge" if case.get("edge") else "spoiled" if case.get("spoiled") else "sound"
        found = differences(case)
        tried.update((kind, column) for column in case["armnn"])
        missed.update((kind, column) for column in found)
        notes += found.values()
    print(*notes[: args.show], f"seed {args.seed}", sep="\n")
    rates = {group: 1 - missed[group] / count for group, count in sorted(tried.items())}
    for (kind, column), rate in rates.items():
        print(f"{kind:8} {column:15} {rate:8.2%} of {tried[kind, column]:,} (target {TARGET_RATES[kind]:.1%})")
    return any(rate < TARGET_RATES[kind] for (kind, _), rate in rates.items())


if __name__ == "__main__":
    sys.exit(main())
