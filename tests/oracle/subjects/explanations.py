"""How often `explain` recognises the real Arm NN's reasons. The recording holds a refusal of each kind."""

from collections import Counter
from pathlib import Path

import layerscope as ls

from .. import draw
from ..asking import with_verdicts
from ..recordings import FOLDER, read, save

RECORDING = FOLDER / "explanations.jsonl.gz"
COUNT = 100
RECORDED = ("explanations", COUNT)


def warning(layer, backend, reason):
    """As Optimize() words it."""
    connected = [layer.tensors[name] for name in layer.source_names if "weights" not in name or not layer.sources[1:]]
    first = [tensors[0].dtype.value if tensors else "Float32" for tensors in (connected, layer.results)]
    dtype_in, dtype_out = (name.replace("QSymmS16", "QSymm16") for name in first)
    return (
        f"Warning: WARNING: Layer of type {layer.kind} is not supported on requested backend {backend} for input data "
        f"type {dtype_in} and output data type {dtype_out} (reason: {reason}), falling back to the next backend.\n"
    )


def refusals(cases):
    """Each refusal of a sound case that carries a reason."""
    for case in cases:
        for judge, answer in case["armnn"].items():
            if not case.get("spoiled") and answer.get("supported") is False and answer["reason"]:
                layer = {key: case[key] for key in ("layer", "tensors", "descriptor") if key in case}
                yield layer | {"judge": judge, "reason": answer["reason"]}


def outcome(refusal):
    """The rules that `explain` names, and those that the layer really breaks."""
    backend, _, target = refusal["judge"].partition("/")
    layer = ls.Layer.from_dict(refusal)
    (group,) = ls.explain(warning(layer, backend, refusal["reason"])).groups
    broken = [finding.id for finding in ls.support(layer, backend, target or "armv8.2").reasons]
    return [cause.rule for cause in group.causes], broken


def tally(found):
    counts, misses = Counter(), Counter()
    for refusal in found:
        named, broken = outcome(refusal)
        right = bool(named) and named[0] in broken
        counts.update(refusals=1, recognised=bool(named), first_rule_is_broken=right)
        counts.update(a_named_rule_is_broken=any(rule in broken for rule in named))
        if not right:
            misses[refusal["layer"], refusal["judge"][:6], refusal["reason"][-70:], *named[:1], "for", *broken[:1]] += 1
    return counts, misses


def add_arguments(parser):
    parser.add_argument("--cases", type=Path, help="take the answered cases in this recording, and draw none")
    parser.add_argument("--show", type=int, default=0, help="how many kinds of miss to list")


def _asked(args):
    cases = read(args.cases) if args.cases else with_verdicts(list(draw.cases(args.seed, args.count)))
    return list(refusals(cases))


def compare(args):
    found = _asked(args)
    for backends in (("CpuAcc", "GpuAcc"), ("CpuRef",)):
        counts, misses = tally(refusal for refusal in found if refusal["judge"].startswith(backends))
        print(*backends, *(f"{name} {n:,} ({n / counts['refusals']:.1%})" for name, n in counts.items()), sep=", ")
        for miss, count in misses.most_common(args.show):
            print(f"  {count}", *miss)


def record(args):
    save(RECORDING, list({(r["layer"], r["judge"][:6], r["reason"]): r for r in _asked(args)}.values()))
