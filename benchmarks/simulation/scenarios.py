"""The named benchmark cases, and the random scenarios that the classifiers are fitted on."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from benchmarks.simulation.drives import Scenario

_CORRIDOR = Scenario(layout="corridor", room_count=5)
_ROBOT = replace(_CORRIDOR, fan_db=-6, motor_db=-3, speech_probability=0.3)
_WALK = Scenario(
    layout="tour",
    room_kinds=("city",),
    lap_count=2,
    visit_seconds=(24, 30),
    fade_seconds=3,
    has_odometry=False,
)

CASES = {
    "rooms": Scenario(),
    "transit": Scenario(lap_count=5, visit_seconds=(6, 12)),
    "corridor": _CORRIDOR,
    "open_plan": Scenario(lap_count=2, fade_seconds=8),
    "fan": Scenario(fan_db=0),
    "motor": Scenario(motor_db=0),
    "people": Scenario(speech_probability=0.5),
    "robot": _ROBOT,
    "localized": replace(_ROBOT, has_pose=True),
    "mislocalized": replace(_ROBOT, has_pose=True, pose_failure_count=2),
    "parked": Scenario(
        room_count=1, lap_count=5, visit_seconds=(20, 20), fan_db=0, speech_probability=0.5
    ),
    "walk": _WALK,
    "gain": replace(_WALK, gain_step_db=12),
    "changing": replace(_WALK, tone_db=3, passing_sounds_per_minute=3),
}


def draw_training_scenario(rng: Generator) -> Scenario:
    """Return a scenario from a range that is wider than the cases in every parameter."""

    def draw_flag(probability: float) -> bool:
        return bool(rng.random() < probability)

    layout = str(rng.choice(["ring", "tour", "corridor"], p=[0.3, 0.45, 0.25]))
    shortest = float(np.exp(rng.uniform(np.log(5), np.log(28))))
    fade_seconds = min(
        float(rng.choice([1, 2, 3, 5, 8], p=[0.15, 0.4, 0.3, 0.08, 0.07])), shortest / 2
    )
    lap_count = int(np.clip(rng.uniform(45, 70) // (1.3 * shortest + fade_seconds), 2, 4))
    room_count = int(rng.integers(3, 12)) + (int(rng.integers(14)) if draw_flag(0.15) else 0)
    if layout == "corridor":
        room_count, lap_count = int(rng.integers(4, 7)), min(lap_count, 3)
    elif draw_flag(0.18):
        room_count, lap_count = 1, int(rng.uniform(60, 130) // (1.3 * shortest + fade_seconds))
    has_motor = draw_flag(0.33)
    return Scenario(
        layout=layout,
        room_kinds=("city", "long", "vocabulary") if draw_flag(0.4) else ("city", "long"),
        room_count=room_count,
        lap_count=lap_count,
        visit_seconds=(shortest, shortest * (1.6 if shortest < 20 else 1.2)),
        fade_seconds=fade_seconds,
        level_spread_db=rng.uniform(2, 9),
        fan_db=rng.uniform(-12, 3) if draw_flag(0.4) else None,
        motor_db=rng.uniform(-8, 2) if has_motor else None,
        synthetic_motor=draw_flag(0.25),
        speech_probability=rng.uniform(0.2, 0.6) if draw_flag(0.4) else 0,
        passing_sounds_per_minute=rng.uniform(1, 4) if draw_flag(0.25) else 0,
        tone_db=rng.uniform(1, 3.5) if draw_flag(0.25) else 0,
        gain_step_db=rng.uniform(4, 15) if draw_flag(0.15) else 0,
        has_odometry=draw_flag(0.92 if has_motor else 0.4),
        has_pose=layout != "tour" and draw_flag(0.3),
        similarity=rng.uniform(0.2, 0.7) if draw_flag(0.3) else 0,
        pitch_spread=0.25 if draw_flag(0.7) else 0,
        sample_rate=int(rng.choice([16_000, 11_025, 8_000], p=[0.88, 0.05, 0.07])),
    )
