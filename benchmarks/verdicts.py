"""A verdict against the parsing of its layer's JSON, and the cost of importing: python -m benchmarks.verdicts."""

import json
import subprocess
import sys

import layerscope as ls
from benchmarks._measuring import seconds, show
from tests.oracle import draw

BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc")


def imported(module: str) -> object:
    return subprocess.run([sys.executable, "-c", f"import {module}"], check=True)


def main() -> None:
    cases = [{key: case[key] for key in ("layer", "tensors", "descriptor")} for case in draw.cases("benchmark", 50)]
    lines, layers = [json.dumps(case) for case in cases], [ls.Layer.from_dict(case) for case in cases]

    def against_parsing(what: str, ask, limit: float | None = None) -> None:
        asked, parsed = seconds(ask, lambda: all(map(json.loads, lines)), rounds=3)
        show(f"{what} / json.loads ({len(cases) / asked:,.0f} a second)", asked / parsed, limit)

    print(f"{len(cases):,} drawn layers of all {len(ls.LAYER_TYPES)} types. No verdict is cached.")
    for backend in BACKENDS:
        against_parsing(f"A verdict on {backend}", lambda b=backend: all(ls.support(x, b).status for x in layers), 8)
    against_parsing("The same with its text and warnings", lambda: all(repr(ls.support(x, "CpuAcc")) for x in layers))
    against_parsing("Layer.from_dict", lambda: all(map(ls.Layer.from_dict, cases)))

    ours, pandas = seconds(lambda: imported("layerscope"), lambda: imported("pandas"), rounds=5)
    show("import layerscope / import pandas", ours / pandas)


if __name__ == "__main__":
    main()
