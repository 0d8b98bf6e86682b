"""Arithmetic on orders of axes. A tensor *held in* an order is `numpy.transpose(tensor, order)`."""

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

from layerscope_engine.tensors import Shape

T = TypeVar("T")
Order = tuple[int, ...]


def unchanged(rank: int) -> Order:
    return tuple(range(rank))


def channels_at_the_end(rank: int) -> Order:
    return (0, *range(2, rank), 1)


def permuted(items: Sequence[T], order: Order) -> tuple[T, ...]:
    """Returns what a tensor has for each axis, for that tensor held in an order."""
    return tuple([items[axis] for axis in order])


def in_memory(shape: Shape, order: Order) -> Order:
    """Returns the axes that decide where a value lies. Two orders that agree on these differ only by a reshape."""
    return tuple([axis for axis in order if shape[axis] != 1])


def runs_of(order: Order) -> list[Order]:
    """Groups an order of consecutive numbers into the runs that stay neighbours, and so move as one axis."""
    grouped = itertools.groupby(enumerate(order), lambda pair: pair[1] - pair[0])
    return [tuple([axis for _, axis in run]) for _, run in grouped]


def through_reshape(old: Shape, order: Order, new: Shape) -> Order | None:
    """Returns the order in which the same memory holds a reshaped tensor, or None if it holds it in none.

    A reshape merges and splits groups of neighbouring axes. Each group must be in one piece in memory.
    """
    physical = in_memory(old, order)
    if list(physical) == sorted(physical):
        return unchanged(len(new))
    sources, results = (list(in_memory(shape, unchanged(len(shape)))) for shape in (old, new))
    starts: dict[int, list[int]] = {}
    while sources:
        before, after = [sources.pop(0)], [results.pop(0)]
        while (given := math.prod(permuted(old, (*before,)))) != (made := math.prod(permuted(new, (*after,)))):
            if given < made:
                before.append(sources.pop(0))
            else:
                after.append(results.pop(0))
        start = physical.index(before[0])
        if list(physical[start : start + len(before)]) != before:
            return None
        starts[start] = after
    moved = iter([axis for start in sorted(starts) for axis in starts[start]])
    return tuple([axis if size == 1 else next(moved) for axis, size in enumerate(new)])
