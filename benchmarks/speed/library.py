"""The public classes and the Gibbs kernel, measured in this process."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import soxr
import tomotopy
from scipy.fft import rfft

from acoustic_regions.api import label_audio
from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk, Pcm
from acoustic_regions.audio.mfcc import MfccSpec
from acoustic_regions.audio.preprocessor import AudioPreprocessor
from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.common.transform import Position
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.navigation.mapping.region_map import RegionMap
from acoustic_regions.navigation.speed.governor import Governor
from acoustic_regions.navigation.speed.policy import Policy
from acoustic_regions.regions import gibbs
from acoustic_regions.regions.batch import ALPHA, BETA
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.labels import Label
from acoustic_regions.settings.audio import AudioSettings
from acoustic_regions.settings.navigation import MapSettings
from acoustic_regions.speech.detector import SpeechDetector
from acoustic_regions.words.frame_words import FrameVocabulary
from benchmarks.speed.inputs import DURATIONS, InputCache, get_position
from benchmarks.speed.table import print_overhead, print_speedup
from benchmarks.speed.timing import measure_best_seconds

_BURN_IN_SWEEPS, _TIMED_SWEEPS = 100, 50
_DOCUMENT_SECONDS = 20
_LIVE_CHUNK_SAMPLES = RATE // 10
_FILE_CHUNK_SAMPLES = 1 << 18
_GOVERNOR_HERTZ = 10


def compare_gibbs_with_tomotopy(inputs: InputCache) -> None:
    """Time one word's update after burn-in, on an hour of `--batch` documents, with g = 0."""
    vocabulary = FrameVocabulary.load()
    stream = vocabulary.extract_documents([Chunk(inputs.samples, 0, 0)], _DOCUMENT_SECONDS)
    documents = [document.words.ravel() for document in stream]
    update_count = _TIMED_SWEEPS * sum(map(len, documents))
    for topic_count in (16, 32, 64):
        samplers = (
            _create_sampler(documents, vocabulary.size, topic_count),
            _create_tomotopy_sampler(documents, topic_count),
        )
        for run_sweeps in samplers:
            run_sweeps(_BURN_IN_SWEEPS)
        calls = [partial(run_sweeps, _TIMED_SWEEPS) for run_sweeps in samplers]
        seconds, baseline_seconds = np.divide(measure_best_seconds(*calls, rounds=5), update_count)
        print_speedup(f"a Gibbs update, K = {topic_count}", seconds, "tomotopy", baseline_seconds)


def _create_sampler(
    documents: list[Array], word_count: int, topic_count: int
) -> Callable[[int], None]:
    words, lengths = np.concatenate(documents), list(map(len, documents))
    topics = np.random.default_rng(0).integers(0, topic_count, len(words), np.uint16)
    word_counts = np.zeros((word_count, topic_count), np.float32)
    document_counts = np.zeros((len(documents), topic_count), np.float32)
    np.add.at(word_counts, (words, topics), 1)
    np.add.at(document_counts, (np.repeat(np.arange(len(documents)), lengths), topics), 1)
    counts = word_counts, word_counts.sum(axis=0, dtype=np.float64), document_counts
    window, state = (np.cumsum([0, *lengths]), 0, len(documents), 0), gibbs.create_random_state(0)

    def run_sweeps(sweep_count: int) -> None:
        for _ in range(sweep_count):
            gibbs.sweep_documents(words, topics, *window, *counts, ALPHA, BETA, state)

    return run_sweeps


def _create_tomotopy_sampler(documents: list[Array], topic_count: int) -> Callable[[int], None]:
    model = tomotopy.LDAModel(k=topic_count, alpha=ALPHA, eta=BETA, seed=0)
    model.optim_interval = 0
    for words in documents:
        model.add_doc(list(map(str, words)))
    return partial(model.train, workers=1)


def measure_classes(inputs: InputCache) -> None:
    """Time each class from its construction on, in chunks of 100 ms as on a robot."""
    for duration, seconds in DURATIONS.items():
        samples = inputs.samples[: seconds * RATE]
        rounds = 1 if seconds > 60 else 5  # the short case also loads the kernels
        _measure_streaming(duration, samples, rounds)
        _measure_preprocessor(duration, samples, rounds)
        _measure_navigation(duration, samples, rounds)
    # Walking costs the most, since every window then has steps to align.
    walking = np.concatenate([clip.read() for clip in inputs.corpus.list_clips("footsteps")])
    calls = [
        partial(_run_detector, FootstepDetector, _split_chunks(walking, size))
        for size in (_LIVE_CHUNK_SAMPLES, _FILE_CHUNK_SAMPLES)
    ]
    work = f"`FootstepDetector`, {len(walking) / RATE / 60:.0f} min of walking in 100 ms chunks"
    live_seconds, file_seconds = measure_best_seconds(*calls)
    print_overhead(work, live_seconds, "a file's chunks", file_seconds)


def _measure_streaming(duration: str, samples: Floats, rounds: int) -> None:
    chunks = _split_chunks(samples, _LIVE_CHUNK_SAMPLES)
    calls = {
        "`Labeller`": lambda: deque(Labeller().label(chunks), 0),
        "`FootstepDetector`": partial(_run_detector, FootstepDetector, chunks),
        "`SpeechDetector`": partial(_run_detector, SpeechDetector, chunks),
        "`label_audio`": partial(label_audio, samples, RATE),
    }
    frames = np.zeros((2, MfccSpec().fft_samples), np.float32)
    baseline_seconds, *times = measure_best_seconds(
        partial(_push_items, lambda _: rfft(frames), chunks), *calls.values(), rounds=rounds
    )
    for name, seconds in zip(calls, times, strict=True):
        print_overhead(f"{name}, {duration}", seconds, "each chunk's FFT", baseline_seconds)


def _measure_preprocessor(duration: str, samples: Floats, rounds: int) -> None:
    mono = soxr.resample(samples[:_LIVE_CHUNK_SAMPLES], RATE, 48_000)
    stereo = np.repeat(mono[:, None], 2, axis=1)
    indices = range(0, len(samples), _LIVE_CHUNK_SAMPLES)
    blocks = [Pcm(stereo, 48_000, 3 * index, index * NS_PER_SAMPLE) for index in indices]
    seconds, baseline_seconds = measure_best_seconds(
        lambda: _push_items(AudioPreprocessor(AudioSettings()).push, blocks),
        lambda: _push_items(
            soxr.ResampleStream(48_000, RATE, 1).resample_chunk, [mono] * len(blocks)
        ),
        rounds=rounds,
    )
    work = f"`AudioPreprocessor`, {duration} of 48 kHz stereo"
    print_overhead(work, seconds, "soxr on one channel", baseline_seconds)


def _measure_navigation(duration: str, samples: Floats, rounds: int) -> None:
    chunks, labeller = _split_chunks(samples, _FILE_CHUNK_SAMPLES), Labeller()
    labels = [label for update in labeller.label(chunks) for label in update.live]
    catalog = labeller.model.catalog
    baseline_seconds, *times = measure_best_seconds(
        lambda: deque(Labeller().label(chunks), 0),
        partial(_run_map, labels, catalog),
        partial(_run_governor, labels, catalog),
        rounds=rounds,
    )
    names = "`RegionMap`", f"`Governor` at {_GOVERNOR_HERTZ} Hz"
    for name, seconds in zip(names, times, strict=True):
        print_overhead(f"{name}, {duration}", seconds, "labelling the audio", baseline_seconds)


def _run_map(labels: list[Label], catalog: Catalog) -> None:
    region_map = RegionMap.load_or_create(None, MapSettings(), catalog)
    for label in labels:
        position = Position("map", *get_position(label.stamp_ns / 1e9))
        region_map.add_label(position, label.region, label.confidence)
    region_map.apply_catalog(catalog)
    region_map.get_cells()


def _run_governor(labels: list[Label], catalog: Catalog) -> None:
    governor = Governor(Policy(unnamed=50), stale_seconds=2)
    governor.set_catalog(catalog)
    for label in labels:
        now = label.stamp_ns / 1e9
        governor.update_region(now, label, "")
        for tick in range(round((label.end - label.start) / RATE * _GOVERNOR_HERTZ)):
            governor.decide_limit(now + tick / _GOVERNOR_HERTZ)


def _split_chunks(samples: Floats, size: int) -> list[Chunk]:
    starts = range(0, len(samples), size)
    return [Chunk(samples[start : start + size], start, start * NS_PER_SAMPLE) for start in starts]


def _run_detector(detector_class: type, chunks: list[Chunk]) -> None:
    _push_items(detector_class().push, chunks)


def _push_items(push: Callable, items: Iterable) -> None:
    for item in items:
        push(item)
