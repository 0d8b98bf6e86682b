"""A real device's profile: how to get one, reading it, and setting it beside the plan and the host's times."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from layerscope_engine.armnn import execute_network
from layerscope_engine.armnn.logs.lines import read_log
from layerscope_engine.armnn.logs.names import is_delegated
from layerscope_engine.armnn.logs.profiles import PREFERENCE
from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief
from layerscope_engine.base.files import PathLike, expanded, name_of
from layerscope_engine.base.wording import counted
from layerscope_engine.formats import load
from layerscope_engine.formats.loading import read_shapes
from layerscope_engine.graph import Model
from layerscope_engine.profiles.device_comparison import Join
from layerscope_engine.profiles.device_records import MEASURED_BY, device_record
from layerscope_engine.profiles.records import BackendRecord
from layerscope_engine.support import DEFAULT_BACKENDS, Backend, PlanOptions, routes_of

from ..render.components import notebook_output
from ..render.options import options_text
from ..render.profiles import DEVICE_ROWS, device_html, device_text
from ..tables import csv_text, timings
from .planning import Plan, plan_of
from .profiling import Profile, load_profile, profile

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_TIMES = ("device_ms", "device_first_ms", "device_share", "host_ms", "host_share")
_COLUMNS = {
    "operator": "Int64", **dict.fromkeys(("operator_type", "name", "planned", "ran_on"), "object"),
    **dict.fromkeys(_TIMES, "float64"), "note": "object",
}  # fmt: skip


def execute_network_command(
    model: PathLike,
    backends: Iterable[Backend | str] | Backend | str = DEFAULT_BACKENDS,
    *,
    route: str | None = None,
    shapes: Mapping[str, object] | None = None,
    iterations: int = execute_network.ITERATIONS,
    threads: int | None = None,
    reduce_fp32_to_fp16: bool = False,
    infer_shapes: bool = False,
    allow_expanded_dims: bool = False,
    details: bool = True,
    log: PathLike = execute_network.LOG,
) -> str:
    """Writes the command that profiles a model on a device, for a POSIX shell there.

    It raises where ExecuteNetwork would refuse the command.

    Args:
        model: The file's path on the device. If this machine has the file at that path too, its inputs are checked.
        backends: Names or backends, in order of preference.
        route: As for `plan`.
        shapes: For an .onnx file with open dimensions: the shapes of its inputs, by name.
        iterations: How many times to run the model.
        threads: How many threads CpuAcc uses, up to 64. Left out, Arm NN chooses.
        reduce_fp32_to_fp16: As for `plan`.
        infer_shapes: As for `plan`.
        allow_expanded_dims: As for `plan`.
        details: Whether the profile also describes each layer.
        log: The file on the device that takes the output, which `read_armnn_profile` and `explain` read.
    """
    if not isinstance(model, str | os.PathLike) or not os.fspath(model).strip():
        raise LayerscopeError(f"Expected the path of the model's file on the device, not {brief(model)}.")
    options = PlanOptions.of(
        backends, route=route, reduce_fp32_to_fp16=reduce_fp32_to_fp16, infer_shapes=infer_shapes,
        allow_expanded_dims=allow_expanded_dims,
    )  # fmt: skip
    name, held = file_for_device(model, options, shapes)
    if name != name_of(model):
        raise LayerscopeError(f"ExecuteNetwork knows a format by the file's name. Copy it to the device as {name}.")
    return execute_network.command(
        model, options, held, shapes=read_shapes(shapes), iterations=iterations, threads=threads, details=details,
        log=log,
    )  # fmt: skip


def file_for_device(
    path: PathLike, options: PlanOptions, shapes: Mapping[str, object] | None
) -> tuple[str, Model | None]:
    """Returns the name that a file needs on the device, and its model if this machine has the file."""
    if not os.path.isfile(expanded(path)):  # noqa: PTH113  Path.is_file raises for a name that is too long.
        return name_of(path), None
    model = load(path, shapes)
    if name := execute_network.file_name(model, options):
        return name, model
    raise LayerscopeError(
        f"ExecuteNetwork runs a .tflite, .onnx or .armnn file only as it is, through Arm NN's own front end. Write "
        f"{name_of(path)} as a new .tflite first, with `layerscope fix -o` or ls.export."
    )


def profile_in(path: PathLike, device: str = "a device") -> Profile:
    """As `read_armnn_profile`, for callers that show the profile's notes and so need no warning."""
    if not isinstance(path, str | os.PathLike):
        raise LayerscopeError(f"Expected the path of a profile or a log, not {brief(path)}.")
    return Profile(device_record(read_log(path), name_of(path), device))


def read_armnn_profile(path: PathLike, *, device: str = "a device") -> Profile:
    """Reads what Arm NN's profiler printed, alone or within a log.

    A profile that is cut off gives the layers that it has, with a warning that says where it ends.

    Args:
        path: The file of the profile or the log.
        device: The machine's name in tables and plots.
    """
    measured = profile_in(path, device)
    if measured.record.cut_off:
        warnings.warn(measured.record.cut_off, stacklevel=2)
    return measured


class DeviceComparison:
    """A device's times by source operator, beside the plan and the host's times. Times are in milliseconds."""

    def __init__(self, planned: Plan, device: Profile, ran: BackendRecord, host: Profile | None) -> None:
        self.plan, self.device, self.host = planned, device, host
        join = Join(planned, planned.model, ran, complete=device.record.complete)
        on_host = _host_result(host, ran.engine) if host else None
        self.moved = tuple(join.moved())
        """Every layer that ran on another backend than the plan said."""
        self.rows = tuple(join.rows(on_host))
        self._host_caption = f"{on_host.backend}. {host.caption}" if host and on_host else ""
        self.notes = [
            *filter(None, [device.record.cut_off]), *join.notes(), *ran.notes, f"Device: {device.caption}",
            *([f"Host: {self._host_caption}"] if host else []),
            f"Planned through {planned.taken.title}. {options_text(planned.options)}",
        ]  # fmt: skip

    @property
    def headline(self) -> str:
        moved = counted(len(self.moved), "layer")
        what = f"{moved} ran on another backend than the plan said" if self.moved else "every layer ran as planned"
        return f"{self.plan.name}{'' if self.device.record.complete else ', as far as the profile goes'}: {what}."

    def records(self) -> Iterator[dict[str, Any]]:
        """Yields the rows of `table`."""
        totals = {side: sum(getattr(row, side) or 0 for row in self.rows) for side in ("device", "host")}
        for row in self.rows:
            record = dataclasses.asdict(row)
            record |= {f"{name}_ms": timings.milliseconds(record[name]) for name in ("device", "device_first", "host")}
            record |= {f"{side}_share": record[side] and record[side] / total for side, total in totals.items()}
            yield {column: record[column] for column in _COLUMNS}

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each source operator, and one for copies and constants."""
        return timings.frame(_COLUMNS, self.records(), " ".join(self.notes))

    def to_csv(self) -> str:
        return csv_text(list(_COLUMNS), (list(record.values()) for record in self.records()))

    def plot(self, top: int = 12) -> "Figure":
        """The share of the time of the device's `top` slowest operators, on both machines."""
        from ..plots.devices import device_beside_host
        from ..plots.times import checked_top

        return device_beside_host(self.device.record, self.rows, checked_top(top), self._host_caption)

    def to_text(self, top: int = DEVICE_ROWS) -> str:
        """Lists the layers that moved, then the device's `top` slowest operators."""
        return device_text(self, top)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return notebook_output(device_html(self))


def _host_result(host: Profile, backend: str) -> BackendRecord:
    """Returns the host's times on the device's backend, or else on the nearest one that it timed."""
    timed = {result.backend: result for result in host.record.backends if timings.total_seconds(result)}
    if host.record.measured_by == MEASURED_BY or not timed:
        raise LayerscopeError("Expected a profile with this host's times, as ls.profile makes.", "host")
    return timed[next(name for name in (backend, *PREFERENCE, *timed) if name in timed)]


def _device_result(device: Profile, network: str | None) -> BackendRecord:
    results = {result.backend: result for result in device.record.backends}
    if device.record.measured_by != MEASURED_BY:
        raise LayerscopeError("Expected a device's profile, not this host's: give that as `host`.", "device")
    if network is None and len(results) > 1:
        raise LayerscopeError(f"The profile holds several networks. Choose one of {', '.join(results)}.", "network")
    return device.record.backends[0] if network is None else Vocabulary("network", results)[network]


def _likely_plan(source: object, ran: BackendRecord, options: Mapping[str, Any]) -> Plan:
    """Plans for the backends that ran, with CpuRef behind them, by the route that named the layers."""
    model, used = load(source, options.get("shapes")), {layer.engine for layer in ran.layers} | {"CpuRef"}
    delegated = "delegate" in [route.name for route in routes_of(model)] and any(
        is_delegated(layer.name) for layer in ran.layers
    )
    backends = [name for name in PREFERENCE if name in used]
    likely: dict[str, Any] = {"backends": backends, "route": "delegate" if delegated else None}
    given = {name: value for name, value in options.items() if value is not None and name != "shapes"}
    return plan_of(model, **(likely | given))


def compare_with_device(
    model: object,
    device: Profile | PathLike,
    host: Profile | PathLike | bool | None = None,
    *,
    network: str | None = None,
    **options: Any,
) -> DeviceComparison:
    """Joins a device's profile to a plan, to show each operator's time and what ran elsewhere than planned.

    Args:
        model: A plan, or anything that `plan` takes.
        device: What `read_armnn_profile` gives, or the file that it reads.
        host: A profile of the same model on this host, or its saved file. True measures one now.
        network: One of the profile's backends, where the log holds several networks.
        **options: The other arguments of `plan`. Unless `model` is a plan, the backends default to those that ran, and
            the route to the one that named the layers.
    """
    measured = device if isinstance(device, Profile) else read_armnn_profile(device)
    ran = _device_result(measured, network)
    planned = plan_of(model, **options) if isinstance(model, Plan) else _likely_plan(model, ran, options)
    if host is True:
        host = profile(planned, {ran.engine, "CpuAcc"} & set(PREFERENCE), errors=False)
    elif not isinstance(host, Profile):
        host = load_profile(host) if host else None
    return DeviceComparison(planned, measured, ran, host)
