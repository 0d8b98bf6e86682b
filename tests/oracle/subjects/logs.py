"""How much `explain` makes of all that the real delegate and parser print about the small .tflite files."""

import re
import tempfile
from collections import Counter

import layerscope as ls
from layerscope_engine.formats.tflite import lower, write_file
from tests.helpers.tflite.delegate_cases import CASES

from .. import oracle
from ..recordings import FOLDER, read, save

RECORDING = FOLDER / "logs.jsonl.gz"
ASKED = {"delegate": "CpuAcc", "model": "CpuAcc,CpuRef"}
"""The backends, by the oracle's verb."""


def log_of(answer):
    """What a program prints that turns logging on and catches no exception, in ExecuteNetwork's words for a status."""
    lines = [answer.get("log", "").strip(), *(f"Warning: {message}" for message in answer.get("messages", ()))]
    thrown = answer.get("throws", "").replace("the workload failed", "IRuntime::EnqueueWorkload failed")
    if "TensorFlow Lite's status" in thrown:  # The probe's own words for a call that LiteRT failed.
        lines += ["Failed to apply EXTERNAL delegate."] if answer["step"] == "apply" else []
    elif thrown and answer.get("step") != "open":
        lines += [
            "terminate called after throwing an instance of 'armnn::Exception'",
            f"  what():  {thrown}",
            "Aborted",
        ]
    return "".join(f"{line}\n" for line in (*lines, answer.get("crashes")) if line)


def ask(names):
    """The log of each file and front end that has more than notices of progress."""
    with tempfile.TemporaryDirectory() as folder:
        questions = [{"path": f"{folder}/{number}.tflite", "run": True} for number in range(len(names))]
        for name, question in zip(names, questions, strict=True):
            write_file(CASES[name](), question["path"])
        for verb, backends in ASKED.items():
            for name, answer in zip(names, oracle.ask(verb, backends, questions), strict=True):
                log = re.sub(r"\[/\S*/(?=\w+\.\wpp:)", "[", log_of(answer))
                if any(not line.startswith(("INFO: ", "Info: ")) for line in log.splitlines()):
                    yield {"name": name, "verb": verb, "log": log}


def outcome(row):
    """Whether every message is known and, given the model, whether some cause is tied to the plan's problems."""
    alone = ls.explain(row["log"])
    if not alone.groups or alone.unknown:
        return "unknown"
    if all(group.rule.startswith("log.litert.") for group in alone.groups):
        return "LiteRT's own"
    route = "delegate" if row["verb"] == "delegate" else "parser"
    joined = ls.explain(row["log"], lower(CASES[row["name"]]()), route=route, target="armv8.0")
    tied = [bool(group.culprits) for group in joined.groups]
    return "all tied" if all(tied) else "some tied" if any(tied) else "none tied"


def add_arguments(parser):
    parser.add_argument("--only", default="", metavar="TEXT", help="ask only about the files with this in their names")
    parser.add_argument("--recorded", action="store_true", help="take the recorded logs, and ask nothing")


def compare(args):
    rows = read(RECORDING) if args.recorded else ask([name for name in CASES if args.only in name])
    counts = Counter()
    for row in rows:
        counts[found := outcome(row)] += 1
        if found not in ("all tied", "LiteRT's own"):
            print(f"{row['name']} ({row['verb']}): {found}")
    print(f"{counts.total():,} logs:", ", ".join(f"{count:,} {name}" for name, count in counts.most_common()))
    return bool(counts["unknown"])


def record(args):
    """Keeps one log of each wording."""
    rows = {re.sub(r"\d+", "0", row["log"]): row for row in ask(list(CASES))}
    save(RECORDING, list(rows.values()))
