"""A plan's options in words. Every report states them through this module."""

from layerscope_engine.support import FLAGS, PlanOptions


def extra_options(options: PlanOptions) -> dict[str, str]:
    """Returns the flags that are on and the rules that are allowed, each under its label if there are any."""
    extras = {"options": [name for name in FLAGS if getattr(options, name)], "allowed": list(options.allow)}
    return {label: ", ".join(names) for label, names in extras.items() if names}


def _sentences(stated: dict[str, str | None]) -> str:
    return " ".join(f"{label.capitalize()}: {value}." for label, value in stated.items() if value)


def route_and_extras_text(options: PlanOptions) -> str:
    """States every option that is set, but for the backends and the target. It can be empty."""
    return _sentences({"route": options.route, **extra_options(options)})


def options_text(options: PlanOptions) -> str:
    """States the backends, the target and every other option that is set."""
    stated = _sentences({"backends": ", ".join(options.backend_names), "target": str(options.target)})
    return f"{stated} {route_and_extras_text(options)}".rstrip()
