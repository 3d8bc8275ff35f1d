"""Simulated patrols with known anomalies, for training.

Sources are mixed as mel power, which is additive for independent sounds and about fifty times as
fast as mixing samples. Every level in dB is relative to a typical room, unless stated otherwise.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, compute_mel_filters
from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.regions.anomalies.observation import PARKED_SPEED
from acoustic_regions.words.event_features import EventFeatureExtractor
from acoustic_regions.words.features import FRAMES_PER_BLOCK
from benchmarks.corpus import Clip, Corpus

SPEC = MfccSpec(bands=128, low_hz=60.0, high_hz=7000.0)
FRAME_RATE = RATE / SPEC.hop_samples
DOCUMENT_FRAMES = 2 * FRAMES_PER_BLOCK
# Labels of the corpus's `sounds`.
ALARM_LABELS = {
    "car_horn", "clock_alarm", "crying_baby", "dog", "door_wood_knock", "fireworks",
    "glass_breaking", "siren",
}  # fmt: skip
MACHINE_LABELS = {
    "chainsaw", "clock_alarm", "engine", "hand_saw", "helicopter", "pouring_water", "siren",
    "toilet_flush", "vacuum_cleaner", "washing_machine",
}  # fmt: skip
EMERGENCY_LABELS = {"clock_alarm", "crying_baby", "glass_breaking", "siren"}
ORDINARY_LABELS = {
    "breathing", "chirping_birds", "clock_tick", "drinking_sipping", "keyboard_typing",
    "mouse_click", "water_drops",
}  # fmt: skip

_FILTERS = compute_mel_filters(SPEC)
_CENTRES_HZ = _FILTERS @ np.linspace(0, RATE / 2, _FILTERS.shape[1]) / _FILTERS.sum(axis=1)
_BAND_OF_HZ = np.digitize(np.arange(RATE // 2), (_CENTRES_HZ[1:] + _CENTRES_HZ[:-1]) / 2)
_BANDWIDTHS = np.gradient(_CENTRES_HZ).astype(np.float32)
_AUDIBLE_BANDWIDTHS = _BANDWIDTHS * (_CENTRES_HZ > 100)
_ROOM_COUNT = 5
_ROOM_POWER = 50.0  # about -50 dBFS


@dataclass(frozen=True)
class Scene:
    """One patrol. Each array has a row for each document."""

    features: Doubles
    """(documents, blocks, columns)."""
    speeds: Doubles
    """NaN without odometry."""
    positions: Doubles
    regions: Integers
    """The true regions, with the lag and errors of a live label."""
    transient_db: Doubles
    """The level of the added transient relative to all other sound, or -inf."""
    transient_seconds: Doubles
    """The time since that transient began."""
    transient_costs: Doubles
    """The relative cost of missing it."""
    is_changed: Array
    """Whether the room holds a steady sound that earlier visits did not."""
    is_ambiguous: Array
    """Whether a recurring sound is heard on the first lap, when it may rightly be an event."""


@dataclass(frozen=True)
class _Visit:
    frames: slice
    room: int
    lap: int


class _Transient(NamedTuple):
    power: Floats
    min_level_db: float
    cost: float
    is_emergency: bool = False
    """An emergency is an event however often it has been heard."""


def _to_power(decibels: float | Array) -> Array:
    return np.float32(10) ** np.asarray(decibels / 10, np.float32)


def _to_frames(seconds: float) -> int:
    return round(seconds * FRAME_RATE)


def _analyze_samples(samples: Array) -> Floats:
    return Mfcc(SPEC).compute_mel_power(samples) + np.float32(1e-12)


@cache
def _analyze_clip(clip: Clip) -> Floats:
    return _analyze_samples(clip.read())


def _normalize_level(power: Floats, level_db: float, quantile: float = 0.5) -> Floats:
    """Scale `power` so that this `quantile` of its one-second levels is at `level_db`."""
    totals = ndimage.uniform_filter1d(power @ _AUDIBLE_BANDWIDTHS, _to_frames(1))
    reference = max(np.quantile(totals, quantile), totals.max() * 1e-4)
    return power * np.float32(_ROOM_POWER * _to_power(level_db) / reference)


def _draw_equalizer(range_db: float, rng: Generator) -> Floats:
    gains_db = rng.uniform(-range_db, range_db, 6)
    return _to_power(np.interp(np.linspace(0, 5, SPEC.bands), np.arange(6), gains_db))


def _shift_pitch(power: Floats, ratios: float | Doubles) -> Floats:
    """Multiply every frequency by `ratios`: one value, or one for each frame."""
    sources = _BAND_OF_HZ.take((_CENTRES_HZ / np.c_[ratios]).astype(int), mode="clip")
    if len(sources) == 1:
        return power.take(sources[0], axis=1)
    return power.take(sources + SPEC.bands * np.c_[: len(power)])


def _add_reverberation(power: Floats, rng: Generator) -> Floats:
    decay = 10 ** (-6 / (rng.uniform(0.2, 1.5) * FRAME_RATE))
    tail = signal.lfilter([1 - decay], [1, -decay], power, axis=0)
    return (tail + power * rng.uniform(0, 1) ** 2).astype(np.float32)


def _loop_sound(power: Floats, frame_count: int, rng: Generator) -> Floats:
    """Extend a steady sound with crossfaded two-second excerpts from random offsets."""
    hop = _to_frames(1)
    starts = rng.integers(len(power) - 2 * hop, size=frame_count // hop + 2)
    excerpts = power[starts[:, None] + np.arange(2 * hop)]
    excerpts *= np.hanning(2 * hop).astype(np.float32)[:, None]
    return (excerpts[1:, :hop] + excerpts[:-1, hop:]).reshape(-1, SPEC.bands)[:frame_count]


def _synthesize_alarm(rng: Generator) -> Floats:
    """Return five seconds of an electronic sounder: steady, pulsed or swept."""
    times = np.arange(5 * RATE) / RATE
    sweep = rng.choice([0, 0, 0.3]) * signal.sawtooth(2 * np.pi * rng.uniform(0.3, 7) * times, 0.7)
    frequencies = rng.uniform(400, 4200) * np.exp(sweep)
    phase = 2 * np.pi * frequencies.cumsum() / RATE
    harmonics = range(1, min(int(7500 / frequencies.max()), rng.integers(1, 6)) + 1)
    tone = sum(np.sin(number * phase) / number for number in harmonics)
    gate = times * rng.uniform(0.7, 4) % 1 < rng.choice([0.5, 1])
    return _analyze_samples(tone * gate)


def _synthesize_hum(rng: Generator) -> Floats:
    """Return one frame of a steady tone that is quieter than a room."""
    phase = 2 * np.pi * rng.uniform(80, 2000) * np.arange(SPEC.window_samples) / RATE
    power = _analyze_samples(np.sin(phase) + rng.choice([0, 0.4]) * np.sin(2 * phase))
    return power * _ROOM_POWER * _to_power(rng.uniform(-18, -4)) / (power @ _BANDWIDTHS)


def _synthesize_noise_burst(rng: Generator) -> Floats:
    """Return two seconds that start with a burst of coloured noise."""
    times = np.arange(2 * RATE) / RATE
    envelope = np.exp(-times * rng.choice([0, 5, 20])) * (times < rng.uniform(0.05, 1))
    return _analyze_samples(rng.normal(size=len(times)) * envelope) * _draw_equalizer(10, rng)


class SceneGenerator:
    """Draws scenes from the recordings of `corpus`."""

    def __init__(self, corpus: Corpus, rng: Generator) -> None:
        self._rng = rng
        sounds = corpus.list_clips("sounds")
        self._rooms = corpus.list_clips("vocabulary")
        self._rooms += 2 * [clip for clip in corpus.clips if clip.kind in ("city", "long")]
        self._voices = corpus.list_clips("speech") + corpus.list_clips("conversation")
        self._drive_trains = corpus.list_clips("fan") + corpus.list_clips("motor")
        self._alarms = [clip for clip in sounds if clip.label in ALARM_LABELS]
        self._machines = [clip for clip in sounds if clip.label in MACHINE_LABELS]
        self._emergencies = [clip for clip in sounds if clip.label in EMERGENCY_LABELS]
        self._recurring_sounds = [clip for clip in sounds if clip.label not in EMERGENCY_LABELS]
        self._ordinary_sounds = [clip for clip in sounds if clip.label in ORDINARY_LABELS]
        self._ordinary_sounds += corpus.list_clips("footsteps")

    def list_clips(self) -> list[Clip]:
        """Return every recording that a scene may contain."""
        sounds = self._emergencies + self._recurring_sounds + self._ordinary_sounds
        return self._rooms + self._voices + self._drive_trains + sounds

    def generate_scene(self) -> Scene:
        """Return two to four laps through five rooms."""
        rng = self._rng
        power, visits = self._mix_rooms()
        is_ambiguous = self._add_recurring_sounds(power, visits)
        speeds, positions = self._plan_motion(visits)
        self._add_robot_noise(power, speeds)
        self._add_people(power, visits)
        is_changed = self._add_changes(power, visits)
        transient_db, transient_seconds, transient_costs = self._add_transients(
            power, visits, speeds, is_changed
        )
        power *= _draw_equalizer(4, rng) * _to_power(rng.uniform(-15, 25))
        if rng.random() < 0.08:  # a low sample rate
            power[:, rng.uniform(3500, 5500) < _CENTRES_HZ] *= 1e-6
        if rng.random() < 0.03:  # the microphone's gain is changed
            power[rng.integers(len(power)) :] *= _to_power(rng.choice([-1, 1]) * rng.uniform(6, 15))

        count = len(power) // DOCUMENT_FRAMES
        ends = np.arange(1, count + 1) * DOCUMENT_FRAMES - 1
        extractor = EventFeatureExtractor(_FILTERS, SPEC.window_samples)
        features = extractor.push(power, np.ones(2 * count, bool))
        mean_speeds = speeds[: ends[-1] + 1].reshape(count, -1).mean(axis=1)
        return Scene(
            features.reshape(count, 2, -1),
            mean_speeds if rng.random() < 0.75 else np.full(count, np.nan),
            positions[ends],
            self._degrade_regions(visits)[ends],
            transient_db[: ends[-1] + 1].reshape(count, -1).max(axis=1),
            transient_seconds[ends],
            transient_costs[ends],
            is_changed[ends],
            is_ambiguous[ends],
        )

    def _draw_sound(self, clips: list[Clip], pitch_range: float = 0.12) -> Floats:
        rng = self._rng
        power = _analyze_clip(clips[rng.integers(len(clips))])
        power = _shift_pitch(power, np.exp(rng.uniform(-pitch_range, pitch_range)))
        return power * _draw_equalizer(4, rng)

    def _mix_rooms(self) -> tuple[Floats, list[_Visit]]:
        """Crossfade the rooms, without using any audio twice."""
        rng = self._rng
        lap_count, spread_db = rng.integers(2, 5), rng.choice([5, 5, 15])
        fade = _to_frames(rng.choice([0.1, 1, 2, 2, 4]))
        parts = []
        for _ in range(_ROOM_COUNT):
            source = self._draw_sound(self._rooms)[_to_frames(0.5) :]
            if rng.random() < 0.15:
                source *= _draw_equalizer(15, rng)
            if rng.random() < 0.2:
                source = _normalize_level(source, 0) + _synthesize_hum(rng)
            if rng.random() < 0.1:  # a machine that is always there
                machine = _loop_sound(self._draw_sound(self._machines), len(source), rng)
                source = _normalize_level(source, 0) + _normalize_level(machine, 3)
            source = _normalize_level(source, rng.uniform(-spread_db, spread_db))
            length = min(_to_frames(rng.uniform(10, 25)) + fade, len(source) // lap_count)
            offset = rng.integers(len(source) - length * lap_count + 1)
            parts.append(np.split(source[offset:][: length * lap_count], lap_count))
        power = np.zeros((sum(len(each[0]) for each in parts) * lap_count, SPEC.bands), np.float32)
        ramp = np.sin(np.linspace(0, np.pi / 2, fade + 2, dtype=np.float32)[1:-1, None]) ** 2
        visits, start = [], 0
        for lap in range(lap_count):
            for room, laps in enumerate(parts):
                part = laps[lap] * _draw_equalizer(1, rng) * _to_power(rng.uniform(-1.2, 1.2))
                part[:fade] *= ramp if start else 1
                part[-fade:] *= ramp[::-1]
                power[start : start + len(part)] += part
                visits.append(_Visit(slice(start, start + len(part) - fade), room, lap))
                start = visits[-1].frames.stop
        return power[fade // 2 :][:start], visits

    def _add_recurring_sounds(self, power: Floats, visits: list[_Visit]) -> Array:
        """Give some rooms a sound that recurs, varied, and return each frame's `is_ambiguous`."""
        rng = self._rng
        is_ambiguous = np.zeros(len(power), bool)
        for room in np.flatnonzero(rng.random(_ROOM_COUNT) < 0.25):
            source = _add_reverberation(self._draw_sound(self._recurring_sounds), rng)
            totals = source @ _BANDWIDTHS
            source *= np.median(power[visits[room].frames] @ _AUDIBLE_BANDWIDTHS) / totals.max()
            source *= _to_power(rng.uniform(0, 22))
            offsets = np.flatnonzero(totals > totals.max() / 10)
            for visit in visits[room::_ROOM_COUNT]:
                count = rng.integers(1, 4) + (visit.lap == 0)
                for start in rng.integers(visit.frames.start, visit.frames.stop, count):
                    sound = source[max(rng.choice(offsets) - 4, 0) :]
                    sound = sound[: min(_to_frames(rng.uniform(0.3, 3)), len(power) - start)]
                    sound = _shift_pitch(sound, rng.uniform(0.94, 1.06)) * _draw_equalizer(3, rng)
                    power[start:][: len(sound)] += sound * _to_power(rng.uniform(-8, 2))
                    is_ambiguous[start:][: len(sound) + _to_frames(3)] |= visit.lap == 0
        return is_ambiguous

    def _plan_motion(self, visits: list[_Visit]) -> tuple[Doubles, Doubles]:
        """Return each frame's speed and estimated position, on a ring of equal rooms."""
        rng = self._rng
        room_metres, speeds = rng.uniform(4, 9), []
        for visit in visits:
            count = visit.frames.stop - visit.frames.start
            profile = np.interp(np.linspace(0, 3, count), range(4), rng.uniform(0.7, 1.3, 4))
            if rng.random() < 0.5:
                half_stop = round(count * rng.uniform(0.1, 0.35))
                profile[count // 2 - half_stop : count // 2 + half_stop] = 0
            speeds.append(profile * room_metres * FRAME_RATE / profile.sum())
        smoothed = ndimage.uniform_filter1d(np.concatenate(speeds), _to_frames(1)).clip(0)
        radius = _ROOM_COUNT * room_metres / (2 * np.pi)
        angles = smoothed.cumsum() / FRAME_RATE / radius
        for visit in visits:
            if visit.lap and rng.random() < 0.04:  # localization has failed
                angles[visit.frames] += np.pi
        error = signal.resample(rng.normal(size=(len(angles) // 200, 2)), len(angles))
        error *= rng.uniform(0.05, 0.3) / error.std()
        return smoothed, radius * np.c_[np.cos(angles), np.sin(angles)] + error

    def _add_robot_noise(self, power: Floats, speeds: Doubles) -> None:
        """Add a fan, and what motor noise removal leaves of a drive train."""
        rng = self._rng
        fan, motor = (
            _loop_sound(self._draw_sound(self._drive_trains, 0.3), len(power), rng)
            for _ in range(2)
        )
        power += _normalize_level(fan, rng.uniform(rng.choice([-12, -40]), 3))
        ratios, level_db = speeds / 0.6 + 1e-3, rng.uniform(-20, rng.choice([0, 0, 15]))
        motor = _shift_pitch(_normalize_level(motor, level_db), np.sqrt(ratios))
        power += motor * (ratios**2).astype(np.float32)[:, None]

    def _add_people(self, power: Floats, visits: list[_Visit]) -> None:
        """Add speech, and quiet everyday sounds."""
        rng = self._rng
        for visit in visits:
            for clips, probability, levels_db, quantile in (
                (self._voices, 0.4, (-3, rng.choice([12, 12, 28])), 0.5),
                (self._ordinary_sounds, 0.15, (-8, 4), 1.0),
            ):
                if rng.random() < probability:
                    sound = _add_reverberation(self._draw_sound(clips, 0.06), rng)
                    sound = _normalize_level(sound, rng.uniform(*levels_db), quantile)
                    sound = sound[rng.integers(len(sound) // 2) :][: _to_frames(rng.uniform(2, 15))]
                    start = rng.integers(visit.frames.start, visit.frames.stop)
                    power[start : start + len(sound)] += sound[: len(power) - start]

    def _add_changes(self, power: Floats, visits: list[_Visit]) -> Array:
        """Add a steady sound to some visits of the last lap, and return a flag for each frame."""
        rng = self._rng
        is_changed = np.zeros(len(power), bool)
        for visit in visits:
            if visit.lap == visits[-1].lap and rng.random() < 0.3:
                room = power[visit.frames]
                is_alarm = rng.random() < 0.1
                sound = _synthesize_alarm(rng) if is_alarm else self._draw_sound(self._machines)
                sound = _loop_sound(sound, len(room), rng)
                sound *= signal.windows.tukey(len(room), _to_frames(3) / len(room))[:, None]
                level = np.median(room @ _AUDIBLE_BANDWIDTHS) / (sound @ _BANDWIDTHS).mean()
                room += sound * level * _to_power(min(rng.exponential(6) - 4, 30))
                is_changed[visit.frames] = True
        return is_changed

    def _add_transients(
        self, power: Floats, visits: list[_Visit], speeds: Doubles, is_changed: Array
    ) -> Doubles:
        """Add alarming sounds. Return each frame's `transient_db`, `_seconds` and `_cost`."""
        rng = self._rng
        levels_db, seconds, costs = truth = np.zeros((3, len(power)))
        levels_db[:] = -np.inf
        is_parked = np.convolve(speeds > PARKED_SPEED, np.ones(_to_frames(4)))[_to_frames(2) :] == 0
        repeated = self._draw_transient(False)
        for visit in visits[1:-1]:
            frames = np.arange(visit.frames.start, visit.frames.stop)
            is_preferred = is_parked[frames] & (rng.random() < 0.5)
            start = rng.choice(frames[is_preferred] if is_preferred.any() else frames)
            if rng.random() < 0.3 or is_changed[start] or seconds[start]:
                continue
            is_repeat = repeated.is_emergency and rng.random() < 0.4
            sound, min_level_db, cost, _ = (
                repeated if is_repeat else self._draw_transient(is_parked[start])
            )
            sound = _add_reverberation(sound, rng) if rng.random() < 0.5 else sound
            totals = sound @ _BANDWIDTHS
            sound = sound[np.argmax(totals > totals.max() / 30) :][: _to_frames(rng.uniform(1, 4))]
            span = slice(start, start + len(sound))
            background = (power[span] @ _BANDWIDTHS).mean()
            gain = _to_power(min(min_level_db + rng.exponential(7), 45))
            sound = sound * gain * background / (sound @ _BANDWIDTHS).mean()
            power[span] += sound
            levels_db[span] = 10 * np.log10(sound @ _BANDWIDTHS / background + 1e-9)
            elapsed = np.arange(1, len(sound) + _to_frames(4))[: len(power) - start] / FRAME_RATE
            seconds[start:][: len(elapsed)], costs[start:][: len(elapsed)] = elapsed, cost
        return truth

    def _draw_transient(self, is_parked: bool) -> _Transient:
        rng = self._rng
        # A moving robot cannot tell a machine that starts from a doorway.
        if is_parked and rng.random() < 0.4:
            clips = self._machines if rng.random() < 0.7 else self._drive_trains
            return _Transient(self._draw_sound(clips), 2, 1.5)
        draw = rng.random()
        if draw < 0.08:
            return _Transient(_synthesize_noise_burst(rng), 6, 2)
        if draw < 0.26:
            return _Transient(_synthesize_alarm(rng), -3, 4, is_emergency=True)
        if draw < 0.4:
            return _Transient(self._draw_sound(self._emergencies), -1, 1, is_emergency=True)
        return _Transient(self._draw_sound(self._alarms), -1, 1)

    def _degrade_regions(self, visits: list[_Visit]) -> Integers:
        """Return each frame's region, two seconds late and often wrong."""
        rng = self._rng
        error_rate = rng.uniform(0, 0.4)
        regions = np.zeros(visits[-1].frames.stop, int)
        for visit in visits:
            region = rng.integers(8) if rng.random() < error_rate else visit.room
            regions[visit.frames.start + _to_frames(rng.uniform(1, 4)) :] = region
        return regions
