"""What Arm's driver answers for each operation of a model."""

from layerscope_engine.armnn.routes.nnapi.driver import Answer
from layerscope_engine.armnn.routes.nnapi.networks import convert
from layerscope_engine.armnn.routes.nnapi.policies import SUPPORT_LIBRARY, policy_of
from layerscope_engine.support import DEFAULT_BACKENDS, DEFAULT_TARGET, Target, backends_of, target_of

from ..tables.grids import Backends
from .saving import nnapi_model


def answers(
    model: object,
    backends: Backends = DEFAULT_BACKENDS,
    *,
    hal: str = SUPPORT_LIBRARY,
    target: Target | str = DEFAULT_TARGET,
) -> list[Answer]:
    """For each operation: its layers, their backends, or else the reason. See `supported_operations`."""
    return list(convert(nnapi_model(model)[1], policy_of(hal), backends_of(backends), target_of(target))[1])


def supported_operations(
    model: object,
    backends: Backends = DEFAULT_BACKENDS,
    *,
    hal: str = SUPPORT_LIBRARY,
    target: Target | str = DEFAULT_TARGET,
) -> list[bool]:
    """Returns a bool for each operation, as getSupportedOperations() does for a driver with these backends.

    Args:
        model: An NNAPI model, its dictionary or .json path, or a Builder.
        backends: The driver's backends, in order of preference.
        hal: "1.2", "1.3" or "support-library".
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
    """
    return [answer.supported for answer in answers(model, backends, hal=hal, target=target)]
