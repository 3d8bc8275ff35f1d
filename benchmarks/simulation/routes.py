"""Routes through a floor plan: the order and length of visits, and the robot's motion."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from acoustic_regions.common.arrays import Array, Doubles

TICK_RATE = 10
"""Speeds and positions are sampled at this rate, in Hz."""
_CORRIDOR_SECONDS = (6, 12)
_MIN_SECONDS_FOR_STOP = 12


@dataclass(frozen=True)
class Leg:
    """One visit. `waypoints` are positions in metres, as complex numbers."""

    room: int
    lap: int
    tick_count: int
    waypoints: Array


def plan_route(
    layout: str, room_count: int, lap_count: int, visit_seconds: tuple[float, float], rng: Generator
) -> list[Leg]:
    """Return the legs of a `ring`, a `corridor` (room 0, passed between all others) or a `tour`.

    A tour visits the rooms of a ring in a new order on each lap, so its positions are not a path.
    """
    door_distance = 4.5 if layout == "corridor" else rng.uniform(0.5, 0.7) * visit_seconds[0]
    arc_count = room_count - (layout == "corridor")
    radius = arc_count * door_distance / (2 * np.pi)
    arcs = radius * np.exp(
        2j * np.pi * np.add.outer(range(arc_count), np.linspace(0, 1, 9)) / arc_count
    )
    legs: list[Leg] = []

    def add_leg(room: int, lap: int, seconds: tuple[float, float], waypoints: Array) -> None:
        legs.append(Leg(int(room), lap, round(rng.uniform(*seconds) * TICK_RATE), waypoints))

    for lap in range(lap_count):
        order = rng.permutation(arc_count) if layout == "tour" else np.arange(arc_count)
        if layout == "tour" and legs and order[0] == legs[-1].room:
            order = order[::-1]
        for index in order:
            if layout == "corridor":
                door = arcs[index, -1]
                far_end = door * (1 + visit_seconds[0] / (4 * radius))
                add_leg(0, lap, _CORRIDOR_SECONDS, arcs[index])
                add_leg(index + 1, lap, visit_seconds, np.array([door, far_end, door]))
            else:
                add_leg(index, lap, visit_seconds, arcs[index])
    return legs


def compute_motion(
    route: list[Leg], stop_probability: float, rng: Generator
) -> tuple[Doubles, Array]:
    """Return the speed in m/s and the complex position in metres at each tick."""
    speeds, positions = [], []
    for leg in route:
        ticks = np.linspace(0, 1, leg.tick_count)
        profile = np.interp(ticks, np.linspace(0, 1, 5), rng.uniform(0.7, 1.3, 5))
        if leg.tick_count > _MIN_SECONDS_FOR_STOP * TICK_RATE and rng.random() < stop_probability:
            profile[abs(ticks - rng.uniform(0.4, 0.6)) < rng.uniform(0.1, 0.25)] = 0
        distances = np.cumsum([0, *(abs(b - a) for a, b in pairwise(leg.waypoints))])
        steps = profile * distances[-1] / profile.sum()
        speeds.append(steps * TICK_RATE)
        positions.append(np.interp(steps.cumsum(), distances, leg.waypoints))
    smoothed = ndimage.uniform_filter1d(np.concatenate(speeds), TICK_RATE)
    return np.maximum(smoothed, 0), np.concatenate(positions)


def add_localization_error(positions: Array, rng: Generator) -> Array:
    """Return `positions` with a slowly varying error of 0.2 m on each axis."""
    error = ndimage.gaussian_filter1d(rng.standard_normal((2, len(positions))), 5 * TICK_RATE)
    return positions + 0.2 / error.std() * (error[0] + 1j * error[1])
