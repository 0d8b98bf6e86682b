"""Compares layerscope with the real Arm NN on one subject, or records Arm NN's answers for the suite to replay."""

import argparse
import importlib
import pkgutil
import secrets
import sys

from . import subjects

NAMES = sorted(module.name for module in pkgutil.iter_modules(subjects.__path__))


def load(name):
    return importlib.import_module(f"{subjects.__name__}.{name}")


def parse(name, words):
    """The subject's arguments. A comparison draws from a new seed, and a recording from the subject's own."""
    subject = load(name)
    parser = argparse.ArgumentParser(prog=f"python -m tests.oracle {name}", description=subject.__doc__)
    parser.set_defaults(record=False)
    if hasattr(subject, "record"):
        only_records = not hasattr(subject, "compare")
        parser.add_argument("--record", action="store_true", required=only_records, help="save Arm NN's answers")
    draws = hasattr(subject, "COUNT")
    if draws:
        parser.add_argument("--seed", help="what to draw cases from")
        parser.add_argument("--count", type=int, help="how many to draw; of layers, so many of each type")
    if hasattr(subject, "add_arguments"):
        subject.add_arguments(parser)
    args = parser.parse_args(words)
    if draws:
        seed, count = subject.RECORDED if args.record else (secrets.token_hex(4), subject.COUNT)
        args.seed = seed if args.seed is None else args.seed
        args.count = count if args.count is None else args.count
    return args


def main(words):
    parser = argparse.ArgumentParser(prog="python -m tests.oracle", description=__doc__)
    parser.add_argument("subject", choices=NAMES, help="`SUBJECT --help` lists its options")
    name = parser.parse_args(words[:1]).subject
    subject, args = load(name), parse(name, words[1:])
    if hasattr(subject, "COUNT"):
        print(f"Seed {args.seed}, count {args.count}")
    is_amiss = subject.record(args) if args.record else subject.compare(args)
    return 1 if is_amiss else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
