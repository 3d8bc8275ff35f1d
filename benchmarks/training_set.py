"""The simulated drives that the shipped vocabulary and classifiers are fitted on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE
from acoustic_regions.audio.mfcc import Mfcc
from acoustic_regions.common.arrays import Doubles, Floats, Integers
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import Speed
from acoustic_regions.words.ego_noise.motor import MotorNoise
from acoustic_regions.words.extractor import FRAMES_PER_DOCUMENT, blend_power
from acoustic_regions.words.features import (
    FRAMES_PER_BLOCK,
    SPEC,
    FeatureSettings,
    compute_block_features,
)
from benchmarks.corpus import Corpus, to_pcm16
from benchmarks.simulation.drives import Drive, simulate_drive
from benchmarks.simulation.routes import TICK_RATE
from benchmarks.simulation.scenarios import draw_training_scenario

BLOCK_SECONDS = FRAMES_PER_BLOCK * SPEC.hop_samples / RATE
_SEED = 7
_MAX_ATTEMPTS = 100


@dataclass(frozen=True)
class TrainingDrive:
    """A drive without its samples. `timbre` and `floors_db` have a row for each block."""

    drive: Drive
    timbre: Floats
    floors_db: Floats
    speeds: Doubles
    """(documents,), NaN with no odometry."""

    @property
    def block_times(self) -> Doubles:
        return (np.arange(len(self.timbre)) + 0.55) * BLOCK_SECONDS

    def get_visit_indices(self) -> Integers:
        """Return the index of the visit that each block belongs to."""
        return np.searchsorted([visit.start for visit in self.drive.visits], self.block_times) - 1

    def get_rooms(self) -> Integers:
        """Return the true room of each block."""
        return np.array([int(visit.label) for visit in self.drive.visits])[self.get_visit_indices()]


def generate_training_drives(corpus: Corpus, count: int) -> Iterator[TrainingDrive]:
    for index in range(count):
        yield extract_features(_draw_drive(corpus, np.random.default_rng([_SEED, index])))


def extract_features(drive: Drive) -> TrainingDrive:
    """Compute the block features as `WordExtractor` does, but stop before quantisation."""
    mfcc, motor, settings = Mfcc(SPEC, remove_offset=True), MotorNoise(SPEC), FeatureSettings()
    power = mfcc.compute_mel_power(to_pcm16(drive.samples).astype(np.float32) / 32768)
    power = power[: len(power) // FRAMES_PER_DOCUMENT * FRAMES_PER_DOCUMENT]
    for tick, speed in enumerate(() if drive.speeds is None else drive.speeds.tolist()):
        motor.speed_log.push(Speed(tick * 10**9 // TICK_RATE, speed))
    ends = SPEC.window_samples + SPEC.hop_samples * np.arange(len(power))
    clean_power, speeds = motor.remove_noise(power, ends * NS_PER_SAMPLE)
    power = blend_power(power, clean_power, settings.motor_exponent)
    return TrainingDrive(
        replace(drive, samples=np.empty(0, np.float32)),
        *compute_block_features(power, mfcc, settings),
        speeds.reshape(-1, FRAMES_PER_DOCUMENT).mean(axis=1),
    )


def _draw_drive(corpus: Corpus, rng: np.random.Generator) -> Drive:
    """Draw scenarios until the corpus has recordings that are long enough for one."""
    for _ in range(_MAX_ATTEMPTS):
        with suppress(InputError):
            return simulate_drive(draw_training_scenario(rng), corpus, rng)
    return simulate_drive(draw_training_scenario(rng), corpus, rng)
