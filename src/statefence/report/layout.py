"""Lays a directed graph out in layers, from top to bottom.

Boxes stand in every second layer. An arrow has a slot of its own in each layer that it passes, with its label in one
of them, so no line or label can fall on a box or on another label.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from math import inf
from statistics import fmean

import networkx as nx

GAP = 14
BEND = 22
PORT = 12
MARGIN = 8
SWEEPS = 8


@dataclass(eq=False)
class Slot:
    """Room in one layer, of which `x` and `y` are the centre. `beside` is more room on its right, for labels."""

    width: float = 0
    height: float = 0
    beside: float = 0
    x: float = 0
    y: float = 0
    band: float = 0
    """The height of its layer."""
    above: list["Slot"] = field(default_factory=list)
    below: list["Slot"] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Link:
    source: Slot
    target: Slot
    label: Slot


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    paths: dict[Link, str]
    """SVG path data, from the source to the target."""


def lay_out(boxes: Sequence[Slot], links: Sequence[Link]) -> Layout:
    """Places the boxes and the labels. Earlier boxes tend to the top. No link may join a box to itself."""
    depths = _depths(boxes, links)
    layers: list[list[Slot]] = [[] for _ in range(max(depths.values(), default=0) + 1)]
    for box in boxes:
        layers[depths[box]].append(box)
    chains = {link: _chain(link, depths, layers) for link in links}
    for box in boxes:
        box.width = max(box.width, PORT * (max(len(box.above), len(box.below)) + 1))
    _order(layers)
    for layer in [*layers, *reversed(layers)] * SWEEPS * 2:
        _settle(layer)
    _straighten(layers, [chain[1:-1] for chain in chains.values()])
    width, height = _frame(layers), _stack(layers)
    return Layout(width, height, {link: _path(chain) for link, chain in chains.items()})


def _depths(boxes: Sequence[Slot], links: Sequence[Link]) -> dict[Slot, int]:
    graph: nx.DiGraph[Slot] = nx.DiGraph()
    graph.add_nodes_from(boxes)
    ranks = {box: rank for rank, box in enumerate(boxes)}
    graph.add_edges_from((link.source, link.target) for link in sorted(links, key=lambda link: ranks[link.target]))
    # In this order only the links that close a cycle point backwards.
    order = reversed(list(nx.dfs_postorder_nodes(graph)))
    depths: dict[Slot, int] = {}
    for box in order:
        depths[box] = max((depths[other] + 2 for other in nx.all_neighbors(graph, box) if other in depths), default=0)
    return depths


def _chain(link: Link, depths: dict[Slot, int], layers: list[list[Slot]]) -> list[Slot]:
    start, end = depths[link.source], depths[link.target]
    step = 1 if end > start else -1
    between = [link.label, *(Slot() for _ in range(abs(end - start) - 2))]
    for depth, slot in zip(range(start + step, end, step), between, strict=True):
        layers[depth].append(slot)
    chain = [link.source, *between, link.target]
    for upper, lower in pairwise(chain[::step]):
        upper.below.append(lower)
        lower.above.append(upper)
    return chain


def _order(layers: list[list[Slot]]) -> None:
    """Few lines cross when each slot stands near the mean of its neighbours."""
    for sweep in range(SWEEPS):
        upwards = sweep % 2 == 1
        for layer in reversed(layers) if upwards else layers:
            for slot in layer:
                slot.x = fmean([other.x for other in (slot.below if upwards else slot.above)] or [slot.x])
            layer.sort(key=lambda slot: slot.x)
            for index, slot in enumerate(layer):
                slot.x = (index + 0.5) / len(layer)


def _straighten(layers: list[list[Slot]], lines: list[list[Slot]]) -> None:
    """Puts the slots of each line under one another, in stretches as long as their neighbours allow."""
    lefts = {b: a for layer in layers for a, b in pairwise(layer)}
    rights = {a: b for b, a in lefts.items()}
    for line in lines * 3:
        stretch: list[Slot] = []
        low, high = -inf, inf
        for slot in line:
            least = lefts[slot].x + _apart(lefts[slot], slot) if slot in lefts else -inf
            most = rights[slot].x - _apart(slot, rights[slot]) if slot in rights else inf
            if least > high or most < low:
                stretch, low, high = [], -inf, inf
            low, high = max(low, least), min(high, most)
            stretch.append(slot)
            x = min(max(stretch[0].x, low), high)
            for each in stretch:
                each.x = x


def _apart(left: Slot, right: Slot) -> float:
    return left.width / 2 + left.beside + GAP + right.width / 2


def _frame(layers: list[list[Slot]]) -> float:
    slots = [slot for layer in layers for slot in layer]
    left = min((slot.x - slot.width / 2 for slot in slots), default=0) - MARGIN
    for slot in slots:
        slot.x -= left
    return max((slot.x + slot.width / 2 + slot.beside for slot in slots), default=0) + MARGIN


def _settle(layer: list[Slot]) -> None:
    """Moves slots towards their neighbours. Those that would collide move as one block."""
    offsets = list(accumulate((_apart(a, b) for a, b in pairwise(layer)), initial=0.0))
    blocks: list[tuple[float, int]] = []
    for slot, offset in zip(layer, offsets, strict=False):
        total, size = fmean([other.x for other in (*slot.above, *slot.below)] or [slot.x]) - offset, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / size:
            earlier, more = blocks.pop()
            total, size = total + earlier, size + more
        blocks.append((total, size))
    starts = (total / size for total, size in blocks for _ in range(size))
    for slot, start, offset in zip(layer, starts, offsets, strict=False):
        slot.x = start + offset


def _stack(layers: list[list[Slot]]) -> float:
    top = float(MARGIN)
    for layer in layers:
        band = max((slot.height for slot in layer), default=0)
        for slot in layer:
            slot.y, slot.band = top + band / 2, band
        slant = max((abs(slot.x - other.x) for slot in layer for other in slot.below), default=0)
        top += band + (max(BEND, min(slant / 5, 4 * BEND)) if any(slot.below for slot in layer) else MARGIN)
    return top


def _path(chain: list[Slot]) -> str:
    source, *between, target = chain
    down = 1 if target.y > source.y else -1
    start, end = _port(source, between[0]), _port(target, between[-1])
    # The last stretch is straight, so that the arrow's head points at the box.
    uprights = [
        (start, source.y + down * source.height / 2, source.y + down * source.band / 2),
        *((slot.x, slot.y - down * slot.band / 2, slot.y + down * slot.band / 2) for slot in between),
        (end, target.y - down * (target.band / 2 + 8), target.y - down * target.height / 2),
    ]
    path = f"M{start:.0f} {uprights[0][1]:.0f}V{uprights[0][2]:.0f}"
    for (x0, _, y0), (x1, y1, y2) in pairwise(uprights):
        middle = (y0 + y1) / 2
        path += f"C{x0:.0f} {middle:.0f} {x1:.0f} {middle:.0f} {x1:.0f} {y1:.0f}V{y2:.0f}"
    return path


def _port(box: Slot, neighbour: Slot) -> float:
    side = sorted(box.below if neighbour in box.below else box.above, key=lambda slot: slot.x)
    return box.x + box.width * ((side.index(neighbour) + 1) / (len(side) + 1) - 0.5)
