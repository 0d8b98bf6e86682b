"""Places a network's layers in rows from top to bottom, with few crossings and straight chains.

The usual three steps: a row for each node, an order within each row, and then positions. An edge that spans rows
has a narrow bend point in each, so that it passes beside nodes and not through them.
"""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

NODE_WIDTH, NODE_HEIGHT = 148, 36
_ROW_PITCH = 58
_NODE_ROOM, _BEND_ROOM = NODE_WIDTH + 14, 14
_SWEEPS = 3
_BENDS_PER_NODE = 12
"""The budget that keeps the work linear. Past it, the longest edges are drawn straight."""

Point = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Drawing:
    centres: list[Point]
    bends: list[list[Point]]
    """For each edge, the points between its ends at which it turns."""


def lay_out(count: int, edges: Sequence[tuple[int, int]]) -> Drawing:
    """Nodes are numbered in an order that can run: each edge leads to a higher number."""
    row_of = _rows(count, edges)
    above: list[list[int]] = [[] for _ in range(count)]
    below: list[list[int]] = [[] for _ in range(count)]
    chains: list[range] = [range(0)] * len(edges)
    budget = _BENDS_PER_NODE * count + 1000
    for edge in sorted(range(len(edges)), key=lambda edge: row_of[edges[edge][1]] - row_of[edges[edge][0]]):
        source, reader = edges[edge]
        crossed = range(row_of[source] + 1, row_of[reader])
        if (budget := budget - len(crossed)) < 0:
            break
        chains[edge] = range(len(row_of), len(row_of) + len(crossed))
        row_of += crossed
        above += [[] for _ in crossed]
        below += [[] for _ in crossed]
        for upper, lower in itertools.pairwise([source, *chains[edge], reader]):
            below[upper].append(lower)
            above[lower].append(upper)

    rows: list[list[int]] = [[] for _ in range(max(row_of, default=0) + 1)]
    for node, row in enumerate(row_of):
        rows[row].append(node)
    room = [_NODE_ROOM] * count + [_BEND_ROOM] * (len(row_of) - count)
    x = [0.0] * len(row_of)
    for sweep in range(2 * _SWEEPS + 1):
        neighbours = below if sweep % 2 else above
        for nodes in reversed(rows) if sweep % 2 else rows:
            wishes = _near_middle({node: _wish(node, neighbours[node], x, count) for node in nodes}, count)
            nodes.sort(key=wishes.__getitem__)
            _place(nodes, wishes, room, x, count)

    left = min(x, default=0) - _NODE_ROOM / 2
    points = [(round(at - left), row * _ROW_PITCH + NODE_HEIGHT) for at, row in zip(x, row_of, strict=True)]
    return Drawing(points[:count], [_turns([points[bend] for bend in chain]) for chain in chains])


def _rows(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    """Each node goes below all that it reads. One that only feeds others then sinks to just above its first reader."""
    rows = [0] * count
    reads = [0] * count
    readers: list[list[int]] = [[] for _ in range(count)]
    for source, reader in sorted(edges):
        rows[reader] = max(rows[reader], rows[source] + 1)
        reads[reader] += 1
        readers[source].append(reader)
    for node in reversed(range(count)):
        if readers[node] and reads[node] <= len(readers[node]):
            rows[node] = min(rows[reader] for reader in readers[node]) - 1
    return rows


def _wish(node: int, neighbours: list[int], x: list[float], count: int) -> float:
    """Where a node would like to be. It follows other nodes rather than the bends of a bypass."""
    followed = [other for other in neighbours if other < count] or neighbours
    if len(followed) < 2:
        return x[followed[0] if followed else node]
    return statistics.median(x[other] for other in followed)


def _near_middle(wishes: dict[int, float], count: int) -> dict[int, float]:
    """Moves a row so that it straddles the middle. Otherwise each block of a deep network drifts further aside."""
    own = [wish for node, wish in wishes.items() if node < count]
    if not own:
        return wishes
    centre, slack = statistics.fmean(own), (len(own) - 1) * _NODE_ROOM / 2
    shift = max(-slack, min(slack, centre)) - centre
    return {node: wish + shift for node, wish in wishes.items()}


def _place(nodes: list[int], wishes: dict[int, float], room: list[int], x: list[float], count: int) -> None:
    """The positions nearest to the wishes that keep the order and the spacing: isotonic regression, by pooling."""
    gaps = ((room[left] + room[right]) / 2 for left, right in itertools.pairwise(nodes))
    offsets = list(itertools.accumulate(gaps, initial=0.0))
    pools: list[tuple[float, float, int]] = []
    for node, offset in zip(nodes, offsets, strict=False):
        weight = 1000.0 if node < count else 1.0  # Bends give way to nodes.
        mean, size = wishes[node] - offset, 1
        while pools and pools[-1][0] > mean:
            other_mean, other_weight, other_size = pools.pop()
            mean = (mean * weight + other_mean * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        pools.append((mean, weight, size))
    shifts = (mean for mean, _, size in pools for _ in range(size))
    for node, offset, shift in zip(nodes, offsets, shifts, strict=False):
        x[node] = shift + offset


def _turns(points: list[Point]) -> list[Point]:
    """The points without those in the middle of a straight run."""
    return [
        point
        for at, point in enumerate(points)
        if at in (0, len(points) - 1) or not points[at - 1][0] == point[0] == points[at + 1][0]
    ]
