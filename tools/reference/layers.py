"""The pages on layers: each layer type's tensors, fields and rules, as the recorded cases show them firing."""

import inspect
from collections import defaultdict

import layerscope as ls
from layerscope.render.style import STATUS_LOOKS
from layerscope.tables import type_grid
from layerscope_engine.support import BUILT_IN
from tests.oracle.agreement import recorded_verdicts
from tests.oracle.asking import TARGETS

from .markdown import table

EFFECTS = {
    "refuses": "refused",
    "crashes": "crashes",
    "converts": "via Float32",
    "fails_at_load": "fails at load",
    "wrong_values": "wrong values",
    "warns": "warning",
}
ON_ANY_TENSOR = {
    "core.tensor.dynamic-shape", "core.tensor.rank-above-five", "core.load.dynamic-shape", "core.load.zero-scale",
    "core.load.per-axis-unsigned", "core.load.empty-tensor", "core.warning.offset-out-of-range",
    "core.warning.scale-not-positive", "core.warning.scales-count", "core.warning.symmetric-offset",
    "core.warning.tensor-too-large", "neon.float16.per-axis-scales",
}  # fmt: skip
INTRODUCTION = f"""# Layer reference

Each page gives a family's layer types: their tensors, their descriptor's fields, their row of the type matrix, and
their rules. A rule is listed under a layer type where a case that the real Arm NN answered fires it. The numbers and
shapes in its example are that case's.

Further pages list the [rules on whole models](model-rules.md), those that [later releases](later-releases.md) end, and
the operators of [TfLite](tflite-operators.md), [ONNX](onnx-operators.md), [PyTorch](torch-operators.md) and
[NNAPI](nnapi-operators.md).

{", ".join(map(str, STATUS_LOOKS.values()))}.
"""


def fired():
    """By layer type: each wording of a rule, with its first finding and the backends that gave it."""
    found = defaultdict(dict)
    for verdict in recorded_verdicts():
        for finding in verdict.reasons + verdict.cautions:
            allowed = str(sorted(finding.values.get("allowed", ()), key=str)) if "data-type" in finding.id else ""
            key = finding.id, finding.subject.partition("[")[0] if allowed else "", allowed
            found[verdict.layer.kind].setdefault(key, (finding, set()))[1].add(verdict.backend)
    return found


def rule_table(rules):
    """Arm NN's core checks a layer whatever the backend."""
    rows = sorted(
        [
            "any" if f.id.startswith("core.") else ", ".join(name for name in BUILT_IN if name in backends),
            f"`{f.id}`",
            EFFECTS[f.effect],
            f"{f.must} {f.got}",
            f.source,
        ]
        for f, backends in rules
    )
    return table(["Backend", "Rule", "If broken", "Example", "Source"], rows)


def section(kind, rules, grids):
    def slot_text(slot):
        traits = {"list": slot.many, "optional": slot.optional, "held by the layer": slot.role == "member"}
        notes = [trait for trait, has_it in traits.items() if has_it]
        return f"`{slot.name}`" + (f" ({', '.join(notes)})" if notes else "")

    parts = [f"## {kind.kind}", inspect.getdoc(kind)]
    facts = [
        ("Takes", map(slot_text, kind.source_slots)),
        ("Gives", map(slot_text, kind.result_slots)),
        (kind.descriptor_type.__name__, (f"`{f.name}={f.default!r}`" for f in kind.descriptor_type.fields.values())),
    ]
    parts.append("\n".join(f"- {label}: {text}" for label, items in facts if (text := ", ".join(items))))
    marks = [
        [column, *(STATUS_LOOKS[cell.status].symbol for cell in grid[kind.kind])] for column, grid in grids.items()
    ]
    parts.append(table(["", *ls.DataType], marks))
    return "\n\n".join([*parts, rule_table(rules)] if rules else parts)


def pages():
    rules, families = fired(), defaultdict(list)
    for name, kind in sorted(ls.LAYER_TYPES.items()):
        families[kind.family].append(name)
    index = [
        [f"[{family}]({family}.md)", ", ".join(f"[{name}]({family}.md#{name.lower()})" for name in names)]
        for family, names in sorted(families.items())
    ]
    grids = {column: {row.label: row.cells for row in type_grid(*on).rows} for column, on in TARGETS.items()}
    common = {key: rule for name in sorted(rules) for key, rule in rules[name].items() if key[0] in ON_ANY_TENSOR}
    texts = {
        "README.md": [
            INTRODUCTION.strip(),
            table(["Family", "Layer types"], index),
            "## Rules on any tensor",
            "The pages leave these out.",
            rule_table(common.values()),
        ]
    }
    for family, names in families.items():
        texts[f"{family}.md"] = [f"# Layers: {family}"]
        for name in names:
            own = [rule for key, rule in rules[name].items() if key[0] not in ON_ANY_TENSOR]
            texts[f"{family}.md"].append(section(ls.LAYER_TYPES[name], own, grids))
    return texts
