"""Measure the speed governor on drives through recorded rooms. Exits 1 if a goal is missed.

Each site is a ring of four rooms. Its model is surveyed on two laps of clean audio; then the ward
and the corridor are named and every region is reviewed. The model then drives one lap of unused
audio under each condition, and the governor receives its live labels and anomalies. The footstep
and speech detectors report nobody, so that their limits cannot hide a miss.

ward    fraction of the time in the ward, from the door on, at the ward's limit or below
others  fraction of the time in the other rooms at exactly their own limit
"""

import argparse
import math
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.common.arrays import Array
from acoustic_regions.common.transform import Position, Transform
from acoustic_regions.navigation.mapping.cells import Raster
from acoustic_regions.navigation.mapping.offline_mapper import OfflineMapper
from acoustic_regions.navigation.speed.governor import DETECTORS, Governor
from acoustic_regions.navigation.speed.policy import Policy
from acoustic_regions.navigation.speed.policy_file import read_policy
from acoustic_regions.regions.catalog import GRID_MODULUS
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.settings.navigation import GovernorSettings, MapSettings
from benchmarks.corpus import Corpus, compute_rms

WARD_GOAL, OTHERS_GOAL = 0.95, 0.80
ROOM_NAMES = ("corridor", "ward", "", "")
WARD = ROOM_NAMES.index("ward")
SURVEY_SECONDS, VISIT_SECONDS, FADE_SECONDS = 16, 30, 1
ROOM_SECONDS = 2 * SURVEY_SECONDS + VISIT_SECONDS + 4 * FADE_SECONDS
"""The audio that each room needs."""
CONDITIONS = ("clean", "babble", "ward_babble", "passing", "fan", "unplugged")
POLICIES = {
    "tutorial": Policy({"ward": 40}, footsteps=30, unknown=40, deaf=30),
    "shipped": read_policy(Path(__file__).parents[1] / "config" / "policy.yaml"),
}

_ROOM_RMS = 0.01
_ROOM_METRES = 12.0
_TICK_SAMPLES = RATE // 10
# The governor starts deaf, so the robot waits this long in the first room before it is scored.
_STARTUP_SECONDS = 10
_TALKER_COUNT = 6


@dataclass(frozen=True)
class Noises:
    """The recordings that the conditions add."""

    voices: Sequence[Array]
    fan: Array
    passing: Array


@dataclass(frozen=True)
class Site:
    """A surveyed model, and the audio of a further lap."""

    directory: ModelDirectory
    map_grid: Raster | None
    """None if the robot has no pose."""
    lap: Array


def survey_site(rooms: Sequence[Array], path: Path, has_pose: bool = False) -> Site:
    """Survey `rooms`, which hold `ROOM_SECONDS` each, and save the reviewed model at `path`."""
    first, second, third = (
        [room[index * (SURVEY_SECONDS + FADE_SECONDS) * RATE :] for room in rooms]
        for index in range(3)
    )
    labeller = Labeller()
    catalog = labeller.model.catalog
    mapper = OfflineMapper(MapSettings(), catalog)

    def generate_items() -> Iterator[Chunk | Transform]:
        samples = _join_visits([*first, *second], SURVEY_SECONDS)
        for item in _generate_items(samples, SURVEY_SECONDS, has_pose):
            if isinstance(item, Transform):
                mapper.push_transform(item)
            yield item

    settled = []
    for update in labeller.label(generate_items()):
        mapper.push_update(update)
        settled += update.settled
    mapper.finish()
    room_counts = defaultdict(Counter)
    for each in settled:
        room = (each.start + each.end) // (2 * SURVEY_SECONDS * RATE) % len(rooms)
        room_counts[catalog.resolve_id(each.region)][room] += 1
    room_counts.pop(UNKNOWN, None)
    for region, counts in room_counts.items():
        catalog.set_name(region, ROOM_NAMES[counts.most_common(1)[0][0]])
    # An operator also names a region that the ward shares with another room.
    catalog.set_name(max(room_counts, key=lambda region: room_counts[region][WARD]), "ward")
    catalog.review_all()
    directory = ModelDirectory(path)
    labeller.save(directory)
    cells = mapper.map.get_cells()
    grid = cells.to_raster(cells.region % GRID_MODULUS, UNKNOWN) if has_pose else None
    return Site(directory, grid, _join_visits(third, VISIT_SECONDS))


def apply_condition(lap: Array, condition: str, noises: Noises, rng: Generator) -> Array:
    """Return `lap` under one of `CONDITIONS`. Levels are relative to the ward."""
    samples = lap.copy()
    ward = samples[WARD * VISIT_SECONDS * RATE :][: VISIT_SECONDS * RATE]
    ward_rms = compute_rms(ward)

    def add_noise(target: Array, sources: Sequence[Array], level_db: float) -> None:
        noise = sum(np.resize(source / compute_rms(source), len(target)) for source in sources)
        target += noise * (ward_rms * 10 ** (level_db / 20) / compute_rms(noise))

    if condition == "babble":
        add_noise(samples, noises.voices, 8)
    elif condition == "ward_babble":  # from 5 s before the door
        start = (WARD * VISIT_SECONDS - 5) * RATE
        add_noise(samples[start:][: (VISIT_SECONDS + 5) * RATE], noises.voices, 8)
    elif condition == "passing":
        add_noise(ward[10 * RATE : 20 * RATE], [noises.passing], 8)
    elif condition == "fan":
        add_noise(samples, [noises.fan], 3)
    elif condition == "unplugged":  # from half way through the room before the ward
        tail = samples[round((WARD - 0.5) * VISIT_SECONDS * RATE) :]
        tail[:] = rng.normal(0, 10 ** (-65 / 20), len(tail))
    return samples


def drive_lap(site: Site, samples: Array, policies: Sequence[Policy]) -> Array:
    """Return the limit in percent under each policy, ten times a second: (policies, ticks)."""
    labeller = Labeller(directory=site.directory)
    catalog, has_pose = labeller.model.catalog, site.map_grid is not None
    governors = [Governor(policy, GovernorSettings.stale_seconds) for policy in policies]
    limits: list[list[float]] = []

    def generate_items() -> Iterator[Chunk | Transform]:
        for item in _generate_items(samples, VISIT_SECONDS, has_pose):
            yield item
            if isinstance(item, Chunk):  # its labels have now been delivered
                now = item.end / RATE
                position = _compute_position(now / VISIT_SECONDS)
                for governor in governors:
                    for detector in DETECTORS:
                        governor.update_detector(now, detector, is_hearing=True, is_detected=False)
                decisions = [each.decide_limit(now, position, site.map_grid) for each in governors]
                limits.append([decision.percent for decision in decisions])

    for update in labeller.label(generate_items()):
        now = (len(limits) + 1) * _TICK_SAMPLES / RATE
        for governor in governors:
            governor.set_catalog(catalog)
            for label in update.live:
                governor.update_region(now, label, catalog.get_name(label.region))
            for anomaly in update.anomalies:
                governor.update_anomaly(now, anomaly.id, anomaly.ended)
    return np.transpose(limits)


def score_limits(limits: Array, policy: Policy) -> tuple[float, float]:
    """Return the `ward` and `others` fractions of one row of `drive_lap`."""
    seconds = np.arange(len(limits)) * _TICK_SAMPLES / RATE
    rooms = (seconds // VISIT_SECONDS).astype(int)
    expected = np.array([policy.get_region_limit(name) for name in ROOM_NAMES])[rooms]
    is_other = (rooms != WARD) & (seconds >= _STARTUP_SECONDS)
    return (limits <= expected)[rooms == WARD].mean(), (limits == expected)[is_other].mean()


def _join_visits(rooms: Sequence[Array], seconds: int) -> Array:
    """Join `seconds` of each of `rooms`, with constant-power crossfades centred on the doors."""
    length, fade = seconds * RATE, FADE_SECONDS * RATE
    ramp = np.sin(np.linspace(0, np.pi / 2, fade))
    envelope = np.concatenate([ramp, np.ones(length - fade), ramp[::-1]])
    samples = np.zeros(len(rooms) * length + fade, np.float32)
    for index, room in enumerate(rooms):
        samples[index * length :][: length + fade] += envelope * room[: length + fade]
    return samples[fade // 2 : -fade // 2]


def _compute_position(room_index: float) -> Position:
    """Return the point on the ring that is `room_index` rooms from its start."""
    radius = len(ROOM_NAMES) * _ROOM_METRES / math.tau
    angle = math.tau * room_index / len(ROOM_NAMES)
    return Position("map", radius * math.cos(angle), radius * math.sin(angle))


def _generate_items(
    samples: Array, visit_seconds: int, has_pose: bool
) -> Iterator[Chunk | Transform]:
    for index in range(0, len(samples), _TICK_SAMPLES):
        stamp_ns = index * NS_PER_SAMPLE
        if has_pose:
            position = _compute_position(index / RATE / visit_seconds)
            yield Transform(stamp_ns, "map", "base_link", (position.x, position.y, 0.0))
        yield Chunk(samples[index : index + _TICK_SAMPLES], index, stamp_ns)


def _draw_recordings(
    corpus: Corpus, kind: str, count: int, rng: Generator, min_seconds: float = 0
) -> list[Array]:
    """Return `count` recordings of `kind` from different groups, each at least `min_seconds`."""
    clips, by_group = corpus.list_clips(kind), {}
    for index in rng.permutation(len(clips)):
        if len(by_group) < count and len(samples := clips[index].read()) >= min_seconds * RATE:
            by_group.setdefault(clips[index].group, samples)
    if len(by_group) < count:
        sys.exit(f"expected {count} {kind} recordings of {min_seconds} s, got {len(by_group)}")
    return list(by_group.values())


def _draw_site_audio(corpus: Corpus, rng: Generator) -> tuple[list[Array], Noises]:
    """Return rooms whose levels differ by up to 5 dB either way, and the noises."""
    rooms = [
        room[RATE // 2 :] * (_ROOM_RMS * 10 ** (rng.uniform(-5, 5) / 20) / compute_rms(room))
        for room in _draw_recordings(corpus, "city", len(ROOM_NAMES), rng, ROOM_SECONDS)
    ]
    voices = _draw_recordings(corpus, "speech", _TALKER_COUNT, rng)
    (fan,), (passing,) = (_draw_recordings(corpus, kind, 1, rng) for kind in ("fan", "motor"))
    return rooms, Noises(voices, fan, passing)


def main(arguments: list[str] | None = None) -> int:
    """Print one row for each condition."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--corpus", type=Path, required=True, help="a directory of recordings")
    parser.add_argument("--sites", type=int, default=12, help="the number of sites")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pose", action="store_true", help="give the robot a pose and a map")
    args = parser.parse_args(arguments)

    corpus, scores = Corpus(args.corpus), defaultdict(list)
    policies = list(POLICIES.values())
    for site_index in range(args.sites):
        rng = np.random.default_rng([args.seed, site_index])
        rooms, noises = _draw_site_audio(corpus, rng)
        with tempfile.TemporaryDirectory() as directory:
            site = survey_site(rooms, Path(directory), args.pose)
            for condition in CONDITIONS:
                limits = drive_lap(
                    site, apply_condition(site.lap, condition, noises, rng), policies
                )
                scores[condition].append(list(map(score_limits, limits, policies)))

    print(f"{'':12}" + "".join(f"{name + ': ward':>16}  others" for name in POLICIES))
    has_missed = False
    for condition, site_scores in scores.items():
        means = np.mean(site_scores, axis=0)
        is_miss = means[:, 1].min() < OTHERS_GOAL
        if condition != "clean":
            is_miss = means[:, 0].min() < WARD_GOAL
        row = "".join(f"{ward:16.3f}{others:8.3f}" for ward, others in means)
        print(f"{condition:12}{row}{'  missed' if is_miss else ''}")
        has_missed |= is_miss
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
