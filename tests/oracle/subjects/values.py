"""The engine's values for drawn layers, against what the real CpuRef computes."""

import functools
import json

import numpy as np

import layerscope as ls
from tests.helpers.runtime.nets import arrays_of

from .. import draw, oracle
from ..recordings import FOLDER, read, save

RECORDING = FOLDER / "values.jsonl.gz"
COUNT = 10
RECORDED = ("values", 30)
UNWRITTEN = {"Lstm": 1, "UnidirectionalSequenceLstm": 2}
"""How many leading outputs hold nothing defined: a scratch buffer, and a sequence's states."""


@functools.cache
def recorded():
    return read(RECORDING)


def asked(seed, count, backend="CpuRef", layers=None):
    """Drawn layers that the backend runs without a warning from us, each with its real `outputs`."""
    drawn = draw.cases(seed, count, True, layers)
    verdicts = ((case, ls.support(ls.Layer.from_dict(case), backend)) for case in drawn)
    cases = [case | {"backend": backend} for case, verdict in verdicts if verdict.runs and not verdict.warnings]
    answers = oracle.ask("run", backend, cases)
    return [case | answer for case, answer in zip(cases, answers, strict=True) if "outputs" in answer]


def assert_gives_recorded_values(case, backend):
    results = ls.run(ls.Layer.from_dict(case), arrays_of(case), backend)
    for number, (got, values) in enumerate(zip(results, case["outputs"], strict=True)):
        if number >= UNWRITTEN.get(case["layer"], 0):
            expected = np.array(values, float)
            is_fixed_point = case["layer"] in ("QLstm", "QuantizedLstm")
            steps = (128 if got.dtype == np.int16 else 2) if is_fixed_point else int(got.dtype != bool)
            tolerances = {"float32": (1e-4, 1e-4), "float16": (1e-2, 1e-2)}.get(got.dtype.name, (1e-6, steps))
            defined = np.isfinite(expected)
            np.testing.assert_allclose(got.ravel()[defined], expected[defined], *tolerances, err_msg=case["id"])


def features(case):
    """Each data type and each choice in the descriptor."""
    yield from ((case["layer"], name, tensor["dtype"]) for name, tensor in list(draw.each_tensor(case))[:2])
    yield from ((case["layer"], *field) for field in case["descriptor"].items() if isinstance(field[1], str | bool))


def compare(args):
    cases, misses = asked(args.seed, args.count), 0
    for case in cases:
        try:
            assert_gives_recorded_values(case, "CpuRef")
        except AssertionError as difference:
            print(difference)
            misses += 1
    print(f"{len(cases) - misses:,} of {len(cases):,} layers give CpuRef's values")
    return bool(misses)


def record(args):
    kept, seen = asked(args.seed, 3, "CpuAcc", ["QuantizedLstm"]), set()  # CpuRef lacks this type.
    for case in sorted(asked(args.seed, args.count), key=lambda case: abs(len(json.dumps(case)) - 1200)):
        if new := set(features(case)) - seen:
            seen |= new
            kept.append(case)
    save(RECORDING, sorted(kept, key=lambda case: case["id"]))
