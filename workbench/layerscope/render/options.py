"""A plan's options in words. Every report states them through this module."""

from layerscope_engine.support import FLAGS, PlanOptions


def extra_options(options: PlanOptions) -> dict[str, str]:
    """Returns the flags that are on and the rules that are allowed, each under its label if there are any."""
    extras = {"options": [name for name in FLAGS if getattr(options, name)], "allowed": list(options.allow)}
    return {label: ", ".join(names) for label, names in extras.items() if names}


def options_text(options: PlanOptions) -> str:
    """States the backends, the target and every other option that is set."""
    stated = {"backends": ", ".join(options.backend_names), "target": str(options.target), "route": options.route}
    stated |= extra_options(options)
    return " ".join(f"{label.capitalize()}: {value}." for label, value in stated.items() if value)
