"""What a build of the driver makes of a whole NNAPI model."""

from collections.abc import Sequence
from dataclasses import replace

from layerscope_engine.formats.nnapi import NnapiModel, NnapiSource
from layerscope_engine.graph import Model
from layerscope_engine.support import Backend, Network, PlanOptions, Target

from ..terminals import with_terminals
from . import converters, rules  # noqa: F401  The converters register themselves.
from .driver import Answer, Driver
from .policies import SUPPORT_LIBRARY, Policy, policy_of

_RELAXED = (
    "The model allows Float16 computation, which the driver uses only if it is started with --fp16-enabled. "
    "To plan that, reduce Float32 to Float16."
)


def convert(
    graph: NnapiModel, policy: Policy, backends: Sequence[Backend], target: Target
) -> tuple[Network, tuple[Answer, ...]]:
    """The network that a driver with these backends makes, and its answer for each operation."""
    driver = Driver(graph, policy, backends, target)
    model = driver.model()
    if driver.spoiler is not None:
        spoiled = rules.WHOLE_MODEL(number=driver.spoiler, kind=graph.operations[driver.spoiler].kind)
        ruled = [replace(a, backends=(), reason=spoiled) if a.supported else a for a in driver.answers]
        driver = Driver(graph, policy, backends, target, ruled)
        model = driver.model()
    return Network(with_terminals(model), tuple(driver.objections)), tuple(driver.answers)


def by_driver(model: Model, options: PlanOptions) -> Network:
    assert isinstance(model.source, NnapiSource)
    graph = model.source.graph
    network, _ = convert(graph, policy_of(options.route or SUPPORT_LIBRARY), options.backends, options.target)
    return replace(network, notes=(_RELAXED,) if graph.relaxed else ())
