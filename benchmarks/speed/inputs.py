"""The same real sound in each input format, generated on demand."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common.arrays import Floats
from benchmarks.corpus import PLACE_KINDS, Corpus

sys.path.append(str(Path(__file__).parents[2] / "test"))
from support import bags

HOUR = 3600
DURATIONS = {"5 s": 5, "an hour": HOUR}
WAV = "16 kHz WAV"
FILE_FORMATS = {
    WAV: (RATE, 1, "wav"),
    "48 kHz mono WAV": (48_000, 1, "wav"),
    "48 kHz stereo WAV": (48_000, 2, "wav"),
    "44.1 kHz mono MP3": (44_100, 1, "mp3"),
}
"""Sample rate, channel count and suffix, by description."""

_MOTION_HERTZ = 50
_SPIRAL_METRES_PER_RADIAN = 0.5
_BLOCK_SECONDS = 5
_MP3_OPTIONS = {"bitrate_mode": "CONSTANT", "compression_level": 0.66}  # 128 kbit/s
_SYNTHETIC_PLACE_COUNT, _SYNTHETIC_PLACE_SECONDS = 96, 30


def get_speed(seconds: float) -> float:
    """Return the simulated robot's speed: it drives for 20 s and then stops for 10 s."""
    return 0.5 if seconds % 30 < 20 else 0.0


def get_position(seconds: float) -> tuple[float, float]:
    """Return the simulated robot's position on a spiral. Like the audio, it never repeats."""
    metres = 10 * (seconds // 30) + 0.5 * min(seconds % 30, 20)
    angle = math.sqrt(2 * metres / _SPIRAL_METRES_PER_RADIAN)
    radius = _SPIRAL_METRES_PER_RADIAN * angle
    return radius * math.cos(angle), radius * math.sin(angle)


class InputCache:
    """Writes each input into `directory` when it is first requested."""

    def __init__(self, corpus: Corpus, directory: Path, output_directory: Path) -> None:
        self.corpus, self.directory, self.output_directory = corpus, directory, output_directory
        directory.mkdir(parents=True, exist_ok=True)

    @cached_property
    def samples(self) -> Floats:
        """An hour of the corpus's places in sequence, repeated if they are too few."""
        clips = dict.fromkeys(clip for kind in PLACE_KINDS for clip in self.corpus.list_clips(kind))
        return np.resize(np.concatenate([clip.read() for clip in clips]), HOUR * RATE)

    def get_file(self, seconds: int, file_format: str = WAV) -> Path:
        rate, channel_count, suffix = FILE_FORMATS[file_format]
        write_file = partial(self._write_audio, channel_count, seconds, rate)
        return self._get_or_write(f"{seconds}s_{rate}hz_{channel_count}ch.{suffix}", write_file)

    def get_motion_bag(self, seconds: int) -> Path:
        """Return an MCAP bag of 100 ms messages, with odometry and two TF edges at 50 Hz."""

        def write_bag(path: Path) -> None:
            odometry = bags.stream_odometry(seconds, get_speed, get_position, _MOTION_HERTZ)
            audio = bags.stream_audio(self.samples[: seconds * RATE])
            bags.write_bag(path, audio, odometry, _stream_tf_tree(seconds))

        return self._get_or_write(f"{seconds}s_motion", write_bag)

    def get_image_bag(self) -> Path:
        """Return an hour's bag of 10 ms messages, with 14 times as many bytes of images."""

        def write_bag(path: Path) -> None:
            audio = bags.stream_audio(self.samples, seconds=0.01)
            bags.write_bag(path, audio, bags.stream_images(HOUR, hertz=2))

        return self._get_or_write("images", write_bag)

    def get_synthetic_walk(self) -> Path:
        """Return a WAV with more distinct places than a model retains."""

        def write_file(path: Path) -> None:
            samples = synthesize_walk(range(_SYNTHETIC_PLACE_COUNT), _SYNTHETIC_PLACE_SECONDS)
            soundfile.write(path, samples, RATE)

        return self._get_or_write("synthetic_walk.wav", write_file)

    def get_centroids(self) -> Path:
        """Return the plain script's vocabulary. Random frames cost the same as k-means centres."""

        def write_file(path: Path) -> None:
            from benchmarks.speed.plain_script import WORD_COUNT, compute_mfccs

            mfccs = compute_mfccs(self.samples)
            np.save(path, np.random.default_rng(0).choice(mfccs, WORD_COUNT, replace=False))

        return self._get_or_write("centroids.npy", write_file)

    def _get_or_write(self, name: str, write_input: Callable[[Path], None]) -> Path:
        path = self.directory / name
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=self.directory) as temporary_directory:
                write_input(Path(temporary_directory, name))
                Path(temporary_directory, name).rename(path)
        return path

    def _write_audio(self, channel_count: int, seconds: int, rate: int, path: Path) -> None:
        resampler = soxr.ResampleStream(RATE, rate, 1)
        options = _MP3_OPTIONS if path.suffix == ".mp3" else {}
        with soundfile.SoundFile(path, "w", rate, channel_count, **options) as file:
            for start in range(0, seconds, _BLOCK_SECONDS):
                block = self.samples[start % HOUR * RATE :][: _BLOCK_SECONDS * RATE]
                block = resampler.resample_chunk(block, last=start + _BLOCK_SECONDS >= seconds)
                file.write(np.repeat(bags.to_pcm16(block)[:, None], channel_count, axis=1))


def _stream_tf_tree(seconds: int) -> Iterator[bags.Record]:
    """Stream one TF message per tick, with `map` to `odom` and `odom` to `base_link`."""
    localization = bags.stream_transforms(seconds, lambda _: (1, 2), "map", "odom", _MOTION_HERTZ)
    odometry = bags.stream_transforms(seconds, get_position, "odom", "base_link", _MOTION_HERTZ)
    for record, odometry_record in zip(localization, odometry, strict=True):
        record.message.transforms += odometry_record.message.transforms
        yield record
