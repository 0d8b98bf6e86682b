"""The choices that a plan is made for."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief, words
from layerscope_engine.tensors.values import read_flag

from .backend import Backend
from .registry import backends_of
from .routes import route_names
from .rules import RULES, WRONG_VALUES
from .targets import DEFAULT_TARGET, Target, target_of

DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")
FLAGS = ("reduce_fp32_to_fp16", "infer_shapes", "allow_expanded_dims")
"""Arm NN's own options, by their names here."""


@dataclass(frozen=True, slots=True)
class PlanOptions:
    """How Arm NN is used, and what the user accepts. `of` makes one from what a user gives."""

    backends: tuple[Backend, ...]
    """In order of preference."""
    target: Target
    route: str | None = None
    """None stands for the usual one of a model's format."""
    reduce_fp32_to_fp16: bool = False
    infer_shapes: bool = False
    allow_expanded_dims: bool = False
    allow: tuple[str, ...] = ()
    """The ids of the rules whose wrong values the user accepts."""

    @classmethod
    def of(cls, backends: Iterable[Backend | str] | Backend | str | None = None, **given: Any) -> "PlanOptions":
        """Reads names in any letter case. An option that is None takes its default."""
        known = words("option", [field.name for field in fields(cls)])
        given = {known[name]: value for name, value in given.items() if value is not None}
        return cls(
            backends_of(DEFAULT_BACKENDS if backends is None else backends),
            target_of(given.get("target", DEFAULT_TARGET)),
            words("route", route_names())[given["route"]] if "route" in given else None,
            allow=allowed_rules(given.get("allow", ())),
            **{name: read_flag(given[name]) for name in FLAGS if name in given},
        )

    @property
    def backend_names(self) -> tuple[str, ...]:
        return tuple(backend.name for backend in self.backends)

    @property
    def present(self) -> tuple[Backend, ...]:
        """The backends that the target has. Arm NN passes over the others."""
        return tuple(backend for backend in self.backends if not backend.absence(self.target))

    @property
    def preferred(self) -> Backend:
        """The backend whose work is no fallback: the first that is present, unless that leaves the reference."""
        first = next(iter(self.present), None)
        return self.backends[0] if first is None or first.is_reference else first

    def preferring(self, backend: Backend) -> "PlanOptions":
        """The options for one backend's run: these if they prefer it, and otherwise with only CpuRef behind it."""
        if self.preferred.name == backend.name:
            return self
        return replace(self, backends=backends_of([backend, "CpuRef"]))

    def as_arguments(self) -> dict[str, Any]:
        """What `of` takes to make these options again."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"backends": self.backend_names}


def allowed_rules(given: Iterable[str] | str) -> tuple[str, ...]:
    """The ids of rules about wrong values, from a list or from text with commas. Nothing else can be allowed."""
    if not isinstance(given, Iterable):
        raise LayerscopeError(f"Expected the ids of rules, not {brief(given)}.", "allow")
    texts = [given] if isinstance(given, str) else map(str, given)
    names = [name.strip(" []") for text in texts for name in text.split(",") if name.strip()]
    if not names:
        return ()
    rules = [Vocabulary("rule", RULES)[name] for name in names]
    for rule in rules:
        if rule.effect is not WRONG_VALUES:
            raise LayerscopeError(
                f"{rule.id} is not a cause of wrong values, so it cannot be allowed. "
                "To accept a fallback, give `check` --max-fallback.",
                "allow",
            )
    return tuple(sorted({rule.id for rule in rules}))
