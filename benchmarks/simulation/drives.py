"""Mix a drive from a scenario and a corpus.

No room's audio is used twice in one drive. A revisit still shares its recording, and so its day
and microphone, with the first visit.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import soxr
from numpy.random import Generator
from scipy import signal

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array, Doubles, Floats
from acoustic_regions.common.errors import InputError
from acoustic_regions.evaluation.truth import Span
from benchmarks.corpus import Clip, Corpus
from benchmarks.simulation import signals
from benchmarks.simulation.routes import (
    TICK_RATE,
    Leg,
    add_localization_error,
    compute_motion,
    plan_route,
)

_SAMPLES_PER_TICK = RATE // TICK_RATE
_REFERENCE_SPEED = 0.6
_DISTRICT_PARTS = 3


@dataclass(frozen=True)
class Scenario:
    """The parameters of a drive. Levels are in dB relative to the typical room; None is absent."""

    layout: str = "ring"
    room_kinds: tuple[str, ...] = ("city", "long")
    room_count: int = 8
    lap_count: int = 3
    visit_seconds: tuple[float, float] = (14, 22)
    fade_seconds: float = 2
    level_spread_db: float = 5
    stop_probability: float = 0.5
    fan_db: float | None = None
    motor_db: float | None = None
    """At 0.6 m/s."""
    synthetic_motor: bool = False
    speech_probability: float = 0
    """That someone talks during a visit, for 6 to 15 s, 0 to 10 dB above the room."""
    passing_sounds_per_minute: float = 0
    tone_db: float = 0
    """Each visit is equalized by up to this much."""
    gain_step_db: float = 0
    """The microphone's gain changes by this much, up or down, after the first lap."""
    has_odometry: bool = True
    has_pose: bool = False
    pose_failure_count: int = 0
    """Visits of the last lap during which the pose is on the opposite side of the building."""
    similarity: float = 0
    """The fraction of the differences between the rooms' mean spectra that is equalized away."""
    pitch_spread: float = 0
    """Each room's recording is resampled by up to this log ratio, which makes it a new place."""
    sample_rate: int = RATE
    """The bandwidth of the microphone."""


@dataclass(frozen=True)
class Drive:
    """`speeds` (m/s) and `poses` (complex, metres, in the map frame) are sampled at `TICK_RATE`."""

    samples: Floats
    visits: list[Span]
    speeds: Doubles | None
    poses: Array | None
    first_lap_seconds: float
    speech: Sequence[Span] = ()


def simulate_drive(scenario: Scenario, corpus: Corpus, rng: Generator) -> Drive:
    route = plan_route(
        scenario.layout, scenario.room_count, scenario.lap_count, scenario.visit_seconds, rng
    )
    speeds, positions = compute_motion(route, scenario.stop_probability, rng)
    if scenario.room_count == 1:
        speeds[:] = 0
    ticks = np.cumsum([0, *(leg.tick_count for leg in route)])
    visits = [
        Span(start / TICK_RATE, end / TICK_RATE, str(leg.room))
        for leg, start, end in zip(route, ticks, ticks[1:], strict=False)
    ]
    samples = _mix_rooms(scenario, route, _prepare_rooms(scenario, route, corpus, rng), rng)
    _add_machines(samples, speeds, scenario, corpus, rng)
    _add_passing_sounds(samples, scenario.passing_sounds_per_minute, corpus, rng)
    speech = [
        _add_speech(samples, visit, corpus, rng)
        for visit in visits
        if rng.random() < scenario.speech_probability
    ]
    first_lap_ticks = sum(leg.tick_count for leg in route if not leg.lap)
    gain_db = rng.choice([-1, 1]) * scenario.gain_step_db
    samples[first_lap_ticks * _SAMPLES_PER_TICK :] *= signals.to_amplitude(gain_db)
    if scenario.sample_rate != RATE:
        narrow = soxr.resample(samples, RATE, scenario.sample_rate)
        samples = soxr.resample(narrow, scenario.sample_rate, RATE)
    poses = add_localization_error(positions, rng)
    last_lap = [i for i, leg in enumerate(route) if leg.lap == route[-1].lap and leg.room]
    for index in rng.permutation(last_lap)[: scenario.pose_failure_count]:
        poses[ticks[index] : ticks[index + 1]] *= -1
    return Drive(
        samples,
        visits,
        speeds if scenario.has_odometry else None,
        poses if scenario.has_pose else None,
        first_lap_ticks / TICK_RATE,
        speech,
    )


def simulate_districts(corpus: Corpus, rng: Generator) -> Drive:
    """Return two laps of up to five regions, each three `city` recordings that share a label."""
    groups = defaultdict(list)
    for clip in corpus.list_clips("city"):
        groups[clip.label].append(clip)
    districts = [clips for clips in groups.values() if len(clips) >= _DISTRICT_PARTS]
    if len(districts) < 2:
        raise InputError(f"expected at least 2 labels with 3 recordings each, got {len(districts)}")
    districts = [districts[index] for index in rng.permutation(len(districts))[:5]]
    rooms = [
        clips[i].read()
        for clips in districts
        for i in rng.permutation(len(clips))[:_DISTRICT_PARTS]
    ]
    scenario, route, visits = Scenario(fade_seconds=3), [], []
    for leg in plan_route("tour", len(districts), 2, (1, 1), rng):
        parts = range(leg.room * _DISTRICT_PARTS, (leg.room + 1) * _DISTRICT_PARTS)
        tick_counts = [
            len(rooms[part]) // (2 * _SAMPLES_PER_TICK) - 3 * TICK_RATE for part in parts
        ]
        route += [
            replace(leg, room=part, tick_count=n)
            for part, n in zip(parts, tick_counts, strict=True)
        ]
        start = visits[-1].end if visits else 0.0
        visits.append(Span(start, start + sum(tick_counts) / TICK_RATE, str(leg.room)))
    samples = _mix_rooms(scenario, route, rooms, rng)
    return Drive(samples, visits, None, None, visits[len(districts) - 1].end)


def _draw_clip(corpus: Corpus, kind: str, rng: Generator) -> Floats:
    clips = corpus.list_clips(kind)
    return clips[rng.integers(len(clips))].read()


def _prepare_rooms(
    scenario: Scenario, route: list[Leg], corpus: Corpus, rng: Generator
) -> list[Floats]:
    """Return, for each room, exactly the audio that its visits need, from a place of its own."""
    seconds = np.zeros(scenario.room_count)
    for leg in route:
        seconds[leg.room] += leg.tick_count / TICK_RATE + scenario.fade_seconds
    pool = {clip.group: clip for kind in scenario.room_kinds for clip in corpus.list_clips(kind)}
    rooms = {}
    for room in np.argsort(-seconds):
        ratio = np.exp(rng.uniform(-1, 1) * scenario.pitch_spread)
        length = int((seconds[room] + 0.1) * ratio * RATE)
        source = _pop_recording(pool, length + RATE, rng)[RATE // 2 : -RATE // 2]
        source = source[rng.integers(len(source) - length + 1) :][:length]
        rooms[room] = soxr.resample(source, ratio * RATE, RATE, "LQ") if ratio != 1 else source
    sources = [rooms[room] for room in sorted(rooms)]
    if scenario.similarity:
        spectra_db = np.array([signals.measure_spectrum_db(source) for source in sources])
        corrections_db = scenario.similarity * (spectra_db.mean(axis=0) - spectra_db)
        sources = list(map(signals.equalize, sources, corrections_db))
    levels_db = rng.uniform(-1, 1, len(sources)) * scenario.level_spread_db
    return list(map(signals.set_level, sources, levels_db))


def _pop_recording(pool: dict[str, Clip], min_length: int, rng: Generator) -> Floats:
    for group in rng.permutation(list(pool)):
        if len(pool[group].read()) >= min_length:
            return pool.pop(group).read()
    raise InputError(
        f"the corpus has too few places recorded for {min_length / RATE:.0f} s or more"
    )


def _mix_rooms(scenario: Scenario, route: list[Leg], rooms: list[Floats], rng: Generator) -> Floats:
    """Join the visits with constant-power crossfades that are centred on the boundaries."""
    fade = round(scenario.fade_seconds * RATE)
    ramp = np.sin(np.linspace(0, np.pi / 2, fade, dtype=np.float32))
    total = sum(leg.tick_count for leg in route) * _SAMPLES_PER_TICK
    samples, start = np.zeros(total + fade, np.float32), 0
    for leg in route:
        length = leg.tick_count * _SAMPLES_PER_TICK
        visit, rooms[leg.room] = np.split(rooms[leg.room], [length + fade])
        visit = visit * signals.to_amplitude(rng.uniform(-1, 1))
        if scenario.tone_db:
            visit = signals.equalize(visit, signals.draw_tone_db(scenario.tone_db, rng))
        if leg is not route[0]:
            visit[:fade] *= ramp
        if leg is not route[-1]:
            visit[-fade:] *= ramp[::-1]
        samples[start : start + len(visit)] += visit
        start += length
    return samples[fade // 2 :][:total]


def _add_machines(
    samples: Floats, speeds: Doubles, scenario: Scenario, corpus: Corpus, rng: Generator
) -> None:
    if scenario.fan_db is not None:
        fan = signals.set_level(_draw_clip(corpus, "fan", rng), scenario.fan_db)
        samples += signals.extend_stationary(fan, len(samples), rng)
    if scenario.motor_db is not None:
        synthetic = scenario.synthetic_motor
        motor = signals.synthesize_whine(rng) if synthetic else _draw_clip(corpus, "motor", rng)
        ticks = np.arange(len(samples)) / _SAMPLES_PER_TICK
        ratios = np.interp(ticks, np.arange(len(speeds)), speeds / _REFERENCE_SPEED)
        samples += signals.modulate_motor(
            signals.set_level(motor, scenario.motor_db),
            ratios.astype(np.float32),
            1.0 if synthetic else 0.5,
            rng,
        )


def _add_passing_sounds(samples: Floats, per_minute: float, corpus: Corpus, rng: Generator) -> None:
    for _ in range(round(per_minute * len(samples) / RATE / 60)):
        sound = signals.set_level(_draw_clip(corpus, "sounds", rng), rng.uniform(-9, 3))
        samples[rng.integers(len(samples) - len(sound)) :][: len(sound)] += sound


def _add_speech(samples: Floats, visit: Span, corpus: Corpus, rng: Generator) -> Span:
    seconds = min(rng.uniform(6, 15), visit.end - visit.start - 0.1)
    voice = _draw_clip(corpus, "speech", rng)[: int(seconds * RATE)]
    voice = signal.oaconvolve(voice, _draw_clip(corpus, "impulse_response", rng))[: len(voice)]
    start = rng.uniform(visit.start, visit.end - seconds)
    samples[int(start * RATE) :][: len(voice)] += signals.set_level(voice, rng.uniform(0, 10))
    return Span(start, start + len(voice) / RATE, "speech")
