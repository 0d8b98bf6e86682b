"""The JSON documents of plans, checks, fixes and explanations: their versions, and how older ones are read."""

from collections.abc import Callable
from typing import Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.files import PathLike, read_json, unwrap, wrap
from layerscope_engine.support import FLAGS
from layerscope_engine.support.fallback_time import FallbackTime
from layerscope_engine.support.record import PLAN_FORMAT_VERSION

Document = dict[str, Any]

VERSIONS = {"plan": PLAN_FORMAT_VERSION, "check": 2, "fixes": 2, "explanation": 1, "comparison": 1}
TRACE_FORMAT_VERSION = 1


def document(kind: str, body: Document) -> Document:
    """A result in today's version of its format."""
    return wrap(kind, VERSIONS[kind], body)


def load_result(path: PathLike) -> Document:
    """Reads the JSON of a plan, a check, a list of fixes, an explanation, a comparison or a trace, as of today.

    Args:
        path: A file that holds `Plan.to_dict()`, what a command printed with `--format json`, or a trace.
    """
    saved = read_json(path)
    if isinstance(saved, dict) and "traceEvents" in saved:
        unwrap(saved.get("otherData"), "trace", TRACE_FORMAT_VERSION, str(path))
        return saved
    kind = str(saved.get("format")).removeprefix("layerscope.") if isinstance(saved, dict) else ""
    if kind not in VERSIONS:
        raise LayerscopeError(f"{path} is not a saved plan, check, list of fixes, explanation, comparison or trace.")
    if unwrap(saved, kind, VERSIONS[kind], str(path))["version"] == VERSIONS[kind]:
        return dict(saved)
    try:
        return _FROM_VERSION_1[kind](saved) | {"version": VERSIONS[kind]}
    except (KeyError, TypeError, AttributeError):
        raise LayerscopeError(f"{path} is a damaged {kind} file.") from None


def _finding(saved: Document) -> Document:
    """In version 1, every warning meant that the values may be wrong."""
    effect = "wrong_values" if saved["effect"] == "warns" else saved["effect"]
    return saved | {"effect": effect, "ended_in": "", "later": ""}


def _problem(saved: Document) -> Document:
    severity = "wrong values" if saved["severity"] == "warns" else saved["severity"]
    return saved | {"severity": severity, "reasons": [*map(_finding, saved["reasons"])]}


def _time(saved: Document) -> Document | None:
    """Version 1 has no count of values, so the MACs stand for the work."""
    slow = [share["macs"] for share in saved["shares"] if share["backend"] == "CpuRef" != saved["backends"][0]]
    return FallbackTime.of(slow[0]).to_dict() if slow and saved["runs"] else None


def _plan(saved: Document) -> Document:
    problems = [*map(_problem, saved["problems"])]
    if not saved["runs"]:
        result = "fails"
    elif any(problem["severity"] == "wrong values" for problem in problems):
        result = "wrong values"
    else:
        result = "accelerated" if saved["accelerated"] else "falls back"
    added: Document = {
        "version": PLAN_FORMAT_VERSION,
        "result": result,
        "changes": [],
        "allow": [],
        "fallback_time": _time(saved),
        "macs": sum(layer["macs"] for layer in saved["layers"]),
        "weight_bytes": None,
        "peak_bytes": None,
    }
    return saved | added | {"problems": problems, "accelerated": result == "accelerated"}


def _verdict(saved: Document) -> Document:
    warnings = [*map(_finding, saved["warnings"])]
    saved = saved | {"reasons": [*map(_finding, saved["reasons"])]}
    if warnings and saved["status"] in ("native", "via_fp32"):
        return saved | {"status": "wrong_values", "reasons": warnings + saved["reasons"], "warnings": warnings}
    return saved | {"warnings": warnings}


def _checked_file(saved: Document) -> Document:
    added = {"options": "", "allowed": "", "max_fallback": None, "settings": "", "other_route": ""}
    saved = added | {"fallback_time_low": None, "fallback_time_high": None} | saved
    if "plan" in saved:
        plan = _plan(saved["plan"])
        saved |= {
            f"fallback_time_{end}": plan["fallback_time"][end] for end in ("low", "high") if plan["fallback_time"]
        }
        saved["options"] = ", ".join(name for name in FLAGS if plan[name])
        return saved | {"plan": plan, "result": "wrong values" if plan["result"] == "wrong values" else saved["result"]}
    if "verdicts" not in saved:
        return saved
    verdicts = [*map(_verdict, saved["verdicts"])]
    statuses = {verdict["backend"]: verdict["status"] for verdict in verdicts}
    taker = next((statuses[name] for name in saved["backends"].split(",") if statuses[name] != "unsupported"), "")
    return saved | {"verdicts": verdicts, "result": "wrong values" if taker == "wrong_values" else saved["result"]}


_FROM_VERSION_1: dict[str, Callable[[Document], Document]] = {
    "plan": _plan,
    "check": lambda saved: saved | {"files": [*map(_checked_file, saved["files"])], "passed_over": []},
    "fixes": lambda saved: saved | {"plan": _plan(saved["plan"])},
}
