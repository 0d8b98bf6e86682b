"""Says what a .tflite file's other way into Arm NN would do: the delegate for the parser, and the reverse."""

from dataclasses import replace

from layerscope_engine.base.wording import percent
from layerscope_engine.support import Outcome, routes_of

from .planning import Plan, planned


def _gist(made: Plan) -> tuple[object, ...]:
    """What two plans must share for their verdicts to count as the same."""
    if made.result is not Outcome.FALLS_BACK:
        return (made.result,)
    return made.result, made.fallback_matters, percent(made.fallback.macs)


def other_route(made: Plan) -> str:
    """One line on the other route's verdict. It is empty where there is no other route, or its verdict is the same."""
    others = [route for route in routes_of(made.model) if route.format == "TfLite" and route.name != made.route]
    if not others:
        return ""
    other = planned(made.model, replace(made.options, route=others[0].name))
    return "" if _gist(other) == _gist(made) else f'The route "{other.route}" differs. {other.headline}'


def with_note(made: Plan, line: str) -> Plan:
    """The plan with the line as its first note, unless the line is empty."""
    return replace(made, notes=(line, *made.notes)) if line else made
