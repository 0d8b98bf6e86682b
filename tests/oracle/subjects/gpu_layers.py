"""Whether single layers load on GpuAcc and give the engine's values, against their verdicts. Needs setup-gpu."""

from collections import Counter

import numpy as np

import layerscope as ls
from tests.helpers.runtime.nets import arrays_of

from .. import draw, oracle
from ..agreement import GPU_RECORDING as RECORDING
from ..agreement import with_data
from ..edges import gpu
from ..recordings import read, save
from .values import UNWRITTEN

COUNT = 2
RECORDED = ("gpu", 2)
ROUNDING, GROSS = 2, 8
"""In steps of a quantised output, or hundredths of a float one's range. An error between the two decides nothing."""


def _error(got, expected, info):
    got, expected = np.array(got, float), expected.ravel().astype(float)
    if info.dtype is ls.DataType.Boolean:
        return 0 if np.array_equal(got != 0, expected != 0) else np.inf
    defined = np.isfinite(expected)
    worst = np.nan_to_num(np.abs(got - expected)[defined], nan=np.inf).max(initial=0)
    if info.dtype.is_float:
        return 100 * worst / np.abs(expected[defined]).max(initial=0.1)
    return worst / 64 if info.dtype is ls.DataType.QSymmS16 else worst


def outcome(case, answer):
    """Whether the layer "fails", gives "right" or "wrong" values, or merely "runs"."""
    if "outputs" not in answer:
        return "fails"
    layer = ls.Layer.from_dict(case)
    try:
        expected = ls.run(ls.load(layer), arrays_of(case))
    except ls.LayerscopeError:  # The engine has no kernel for it.
        return "runs"
    outputs = list(zip(answer["outputs"], expected, layer.results, strict=True))[UNWRITTEN.get(case["layer"], 0) :]
    error = max(_error(*output) for output in outputs)
    return "right" if error <= ROUNDING else "wrong" if error > GROSS else "runs"


def foreseen(case):
    """What the verdict says, in the words of a recording."""
    status = ls.support(ls.Layer.from_dict(case), "GpuAcc").status
    return {"fails_at_load": "fails", "wrong_values": "wrong"}.get(status, "right")


def is_as_foreseen(case):
    said = foreseen(case)
    return said != "fails" if case["outcome"] == "runs" else said == case["outcome"]


def asked(seed, count, layers=None):
    """The written and the drawn layers that GpuAcc accepts, each with its `outcome`, and without its data."""
    written = [{"id": f"gpu-{number}"} | case for number, case in enumerate(gpu.cases(seed, count))]
    cases = [with_data(case) for case in written if not layers or case["layer"] in layers]
    cases += draw.cases(seed, count, True, layers)
    cases = [case for case in cases if ls.support(ls.Layer.from_dict(case), "GpuAcc").supported]
    answers = zip(cases, oracle.ask("run", "GpuAcc", cases), strict=True)
    return [
        {"id": case["id"], **ls.Layer.from_dict(case).to_dict(), "outcome": outcome(case, answer)}
        for case, answer in answers
        if "bad_question" not in answer
    ]


def add_arguments(parser):
    parser.add_argument("--layers", type=lambda text: text.split(","), help="ask only about these types: Pad,Mean")


def _report(cases):
    misses = [case for case in cases if not is_as_foreseen(case)]
    for case in misses:
        print(f"{case['id']}: the verdict says {foreseen(case)}, GpuAcc {case['outcome']}:", ls.Layer.from_dict(case))
    for ending, count in sorted(Counter(case["outcome"] for case in cases).items()):
        print(f"{ending:6} {count - sum(case['outcome'] == ending for case in misses):,} of {count:,}")
    print(f"{len(cases) - len(misses):,} of {len(cases):,} layers end as foreseen")
    return bool(misses)


def compare(args):
    return _report(asked(args.seed, args.count, args.layers))


def record(args):
    """With --layers, it keeps the answers about the other types."""
    cases = asked(args.seed, args.count, args.layers)
    others = [case for case in read(RECORDING) if case["layer"] not in args.layers] if args.layers else []
    save(RECORDING, sorted([*others, *filter(is_as_foreseen, cases)], key=lambda case: case["layer"]))
    return _report(cases)
