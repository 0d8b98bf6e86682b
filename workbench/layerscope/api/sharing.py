"""Results in forms that other people and tools open. Each function returns the text, and writes it if given a path."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.writing import write_file
from layerscope_engine.layers import Layer
from layerscope_engine.support import backend_names

from ..render.report import page
from ..render.trace import trace_of
from ..tables import csv_text, layer_grid
from .fixing import fixes
from .planning import plan_of
from .profiling import Profile

if TYPE_CHECKING:
    import pandas as pd


def _written(text: str, path: PathLike | None, kind: Kind) -> str:
    if path is not None:
        write_file(path, text, kind)
    return text


def _checked(profile: object) -> Profile:
    if not isinstance(profile, Profile):
        raise LayerscopeError(f"Expected what ls.profile or ls.read_armnn_profile gives, not {brief(profile)}.")
    return profile


def html_report(subject: object, path: PathLike | None = None, *, profiles: Iterable[Profile] | Profile = ()) -> str:
    """Makes one HTML page that needs no network, and returns its text.

    It holds a plan with its options, its fixes and its layers' verdicts, and any profiles with their plots.

    Args:
        subject: A plan, a layer, a profile, or anything that `plan` takes, which is then planned with the defaults.
        path: A file to write the text to as well.
        profiles: One or more profiles to include, of this host or of a device.
    """
    several = profiles if isinstance(profiles, Iterable) and not isinstance(profiles, str) else [profiles]
    return _written(_report(subject, [*map(_checked, several)]), path, Kind.REPORT)


def _report(subject: object, profiles: list[Profile]) -> str:
    if isinstance(subject, Profile):
        return page(None, [], None, [subject, *profiles])
    if subject is None and profiles:
        return page(None, [], None, profiles)
    if isinstance(subject, Layer):
        found = [fixes(subject, backend) for backend in backend_names()]
        return page(subject, [*filter(None, found)], layer_grid(subject), profiles)
    made = plan_of(subject)
    return page(made, [fixes(made)] if made.problems else [], layer_grid(made.model, None, made.options), profiles)


def to_csv(table: object, path: PathLike | None = None) -> str:
    """Returns a table as CSV, in which a name that starts with = stays text.

    Args:
        table: A DataFrame, or a result that has a `table`: a plan, a profile or a comparison.
        path: A file to write the text to as well.
    """
    import pandas as pd

    frame = table if isinstance(table, pd.DataFrame) else getattr(table, "table", None)
    if not isinstance(frame, pd.DataFrame):
        raise LayerscopeError(f"Expected a DataFrame, or a result that has a table, not {brief(table)}.")
    return _written(_csv(frame), path, Kind.TABLE)


def _csv(frame: "pd.DataFrame") -> str:
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        frame = frame.reset_index(allow_duplicates=True)
    cells = frame.astype(object).where(frame.notna(), None)
    header = [
        " ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name in frame.columns
    ]
    return csv_text(header, cells.itertuples(index=False, name=None))


def chrome_trace(profile: Profile, path: PathLike | None = None) -> str:
    """Returns a profile in the Trace Event format, which Perfetto and chrome://tracing open.

    Args:
        profile: What `profile` or `read_armnn_profile` gives.
        path: A file to write the text to as well.
    """
    return _written(json.dumps(trace_of(_checked(profile).record)), path, Kind.TRACE)
