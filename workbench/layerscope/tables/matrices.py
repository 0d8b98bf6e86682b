"""The support matrices as plain DataFrames, and their styled view."""

import html
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief
from layerscope_engine.graph import Node
from layerscope_engine.layers import StandIn
from layerscope_engine.support import (
    DEFAULT_TARGET,
    FLAGS,
    Backend,
    PlanOptions,
    Status,
    Target,
    backends_of,
    target_of,
)
from layerscope_engine.tensors import shape_text

from ..render.style import STATUS_LOOKS, Look
from .grids import Backends, Grid, Row, layer_grid, type_grid

if TYPE_CHECKING:
    import pandas as pd
    from pandas.io.formats.style import Styler

_VALUES: Vocabulary[Callable[[Row, int], str | bool]] = Vocabulary(
    "kind of values",
    {
        "status": lambda row, column: row.cells[column].status.value,
        "supported": lambda row, column: row.cells[column].supported,
        "runs": lambda row, column: row.cells[column].runs,
        "reasons": lambda row, column: " ".join(map(str, row.reasons(column))),
        "warnings": lambda row, column: " ".join(map(str, row.cells[column].warnings)),
    },
)


def frame_of(grid: Grid, values: str = "status") -> "pd.DataFrame":
    import pandas as pd

    cell = _VALUES[values]
    frame = pd.DataFrame(
        [[cell(row, column) for column in range(len(grid.columns))] for row in grid.rows],
        index=pd.Index([row.label for row in grid.rows], name="layer"),
        columns=list(grid.columns),
    )
    if nodes := [row.node for row in grid.rows if row.node]:
        about = pd.DataFrame(map(_about, nodes), index=frame.index).astype({"operator": "Int64"})
        frame = pd.concat([about, frame], axis=1)
    frame.attrs |= {"target": grid.target.name, "caption": grid.caption}
    return frame


def _about(node: Node) -> dict[str, object]:
    """What a model's matrix says of a layer beside its verdicts. A StandIn has its operator's type."""
    layer = node.layer
    read, written = (layer.sources or layer.results)[:1], (layer.results or layer.sources)[:1]
    return {
        "operator": node.operator,
        "type": (node.operator_type if isinstance(layer, StandIn) else "") or layer.kind,
        "dtype": read[0].dtype.value if read else "",
        "shape": shape_text(written[0].shape) if written else "",
    }


def support_matrix(
    layers: object,
    backends: Backends = None,
    *,
    target: Target | str = DEFAULT_TARGET,
    values: str = "status",
    route: str | None = None,
    reduce_fp32_to_fp16: bool = False,
    infer_shapes: bool = False,
    allow_expanded_dims: bool = False,
    allow: Iterable[str] | str = (),
) -> "pd.DataFrame":
    """Judges layers on backends, and returns a table with a row for each layer and a column for each backend.

    A model's rows are the layers that Arm NN's front end makes of it, with dequantised constants folded as Optimize()
    does before it asks a backend. Its inputs, outputs and constants appear only where they have a problem. A model's
    cells hold what its plan finds about loading and values, after the columns `operator`, `type`, `dtype` and `shape`.

    Args:
        layers: A layer, a list or dictionary of them, a model or a model's path.
        backends: The backends to ask. Left out, all that are registered.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        values: What a cell holds: "status", "supported" or "runs" (booleans), "reasons" or "warnings".
        route: "parser" or "delegate" for a .tflite, as for `plan`.
        reduce_fp32_to_fp16: As for `plan`. It bears on loading and values: the rows stay the Float32 layers.
        infer_shapes: As for `plan`.
        allow_expanded_dims: As for `plan`.
        allow: The ids of the rules whose wrong values you accept.
    """
    options = PlanOptions.of(
        target=target, route=route, reduce_fp32_to_fp16=reduce_fp32_to_fp16, infer_shapes=infer_shapes,
        allow_expanded_dims=allow_expanded_dims, allow=allow,
    )  # fmt: skip
    grid, flags = layer_grid(layers, backends, options), [name for name in FLAGS if getattr(options, name)]
    if flags and grid.rows and not grid.rows[0].node:
        raise LayerscopeError("It is for a model, and these are single layers.", flags[0])
    return frame_of(grid, values)


def type_matrix(
    backend: Backends = None, *, target: Target | str = DEFAULT_TARGET, values: str = "status"
) -> "pd.DataFrame":
    """Returns a table of layer types × data types for a backend, or for several side by side.

    A cell is the best verdict on the type's usual forms, `Type.samples(dtype)`. So "native" does not promise every
    operation, shape or option: ask `support` about the layer itself.

    Args:
        backend: The backend to ask. For a list, text with commas or None, which is all, the columns are pairs of a
            backend and a data type.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        values: What a cell holds: "status", "supported" or "runs" (booleans), "reasons" or "warnings".
    """
    import pandas as pd

    frames = {judge.name: frame_of(type_grid(judge, target), values) for judge in backends_of(backend)}
    if isinstance(backend, Backend | str) and len(frames) == 1:
        return frames.popitem()[1]
    frame, chosen = pd.concat(frames, axis=1, names=["backend", "dtype"]), target_of(target)
    frame.attrs = {"target": chosen.name, "caption": f"{', '.join(frames)} on {chosen}"}
    return frame


def _paired(one: Grid, other: Grid) -> Iterator[tuple[Row, Row]]:
    """The rows that both have: an input, say, gets one only on a target where it has a problem."""
    others = {row.label: row for row in other.rows}
    return ((row, others[row.label]) for row in one.rows if row.label in others)


def target_difference(
    layers: object = None,
    backends: Backends = None,
    *,
    targets: tuple[Target | str, Target | str] = ("armv8.0", "armv8.2"),
) -> "pd.DataFrame":
    """Returns a table of the verdicts that differ between two targets.

    Args:
        layers: As for `support_matrix`. Left out, every layer type in every data type.
        backends: The backends to ask. Left out, all that are registered.
        targets: The two targets.
    """
    import pandas as pd

    if isinstance(targets, str) or len(targets) != 2:
        raise LayerscopeError(f"Expected two targets, not {brief(targets)}.", "targets")
    first, second = map(target_of, targets)
    backends, layers = backends_of(backends), list(layers) if isinstance(layers, Iterator) else layers
    if layers is None:
        pairs = [(type_grid(backend, first), type_grid(backend, second)) for backend in backends]
    else:
        one, other = (layer_grid(layers, backends, PlanOptions.of(target=target)) for target in (first, second))
        pairs = [(one, other)]
    rows = [
        (
            row.label,
            column if layers is None else (a.layer.sources or a.layer.results)[0].dtype.value,
            a.backend,
            a.status.value,
            b.status.value,
        )
        for one, other in pairs
        for row, other_row in _paired(one, other)
        for column, a, b in zip(one.columns, row.cells, other_row.cells, strict=True)
        if a.status is not b.status
    ]
    frame = pd.DataFrame(rows, columns=["layer", "dtype", "backend", first.name, second.name])
    frame.attrs["caption"] = f"Where {first} and {second} differ"
    return frame


def styled(matrix: "pd.DataFrame") -> "Styler":
    """Gives a matrix a symbol and a colour for each status or boolean, and a caption that names its target.

    Args:
        matrix: A DataFrame, such as `support_matrix` or `type_matrix` gives.
    """
    from pandas import DataFrame
    from pandas.api.types import is_bool

    if not isinstance(matrix, DataFrame):
        raise LayerscopeError(f"Expected a DataFrame, such as support_matrix gives, not {brief(matrix)}.")

    def look(value: object) -> Look | None:
        if is_bool(value):
            return STATUS_LOOKS[Status.NATIVE if value else Status.UNSUPPORTED]._replace(label="yes" if value else "no")
        return next(
            (found for status, found in STATUS_LOOKS.items() if isinstance(value, str) and status == value), None
        )

    def text(value: object) -> str:
        return html.escape(str(look(value) or value))

    def css(value: object) -> str:
        found = look(value)
        return f"text-align: left; white-space: nowrap; background-color: {found.tint}" if found else "text-align: left"

    styler = (
        matrix.style.format(text, na_rep="")
        .map(css)
        .format_index(escape="html", axis=0)
        .format_index(escape="html", axis=1)
    )
    # MathJax would typeset a layer named $x$.
    styler.set_table_attributes('class="tex2jax_ignore mathjax_ignore"')
    return styler.set_caption(html.escape(matrix.attrs.get("caption", "")))
