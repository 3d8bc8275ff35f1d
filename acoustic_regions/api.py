"""Label a NumPy array in one call."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acoustic_regions.audio.chunk import RATE, Chunk, Pcm
from acoustic_regions.audio.preprocessor import AudioPreprocessor
from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.common.errors import InputError
from acoustic_regions.export.timeline import EventRecord, Timeline, build_timeline
from acoustic_regions.session import LabellingSession, build_seed_spans
from acoustic_regions.settings.audio import CHANNEL_COUNTS, SAMPLE_RATES, AudioSettings
from acoustic_regions.settings.regions import RegionSettings

_BLOCK_SECONDS = 5
_EVENT_DTYPE = np.dtype(
    [
        ("start", np.float64),
        ("end", np.float64),
        ("region", np.int64),
        ("surprise", np.float64),
        ("kind", "U10"),
        ("duration", np.float64),
        ("level_dbfs", np.float64),
    ]
)


@dataclass(frozen=True, eq=False)
class LabelledAudio:
    """The first six fields are the columns of `regions.csv`, with one element for each document."""

    start: Doubles
    end: Doubles
    live_region: Integers
    region: Integers
    confidence: Doubles
    surprise: Doubles
    topic_ids: Integers
    """The region id of each column of `topic_weights`. Ids below -1 are background topics."""
    topic_weights: Doubles
    """Shape (documents, topics). Each row sums to 1."""
    events: NDArray[np.void]
    """A structured array with the columns of `events.csv`, except the position."""
    names: dict[int, str]
    """The model's named regions, by id."""
    warnings: list[str]


def label_audio(
    samples: ArrayLike,
    sample_rate: float,
    settings: RegionSettings | None = None,
    *,
    channels: str = "",
    model: Path | str | None = None,
    save_model: Path | str | None = None,
    seed_labels: Iterable[tuple[float, float, str]] = (),
) -> LabelledAudio:
    """Label `samples` as the `label` command labels a file. The keywords are its options.

    `samples` has shape (frames,) or (frames, channels), and holds floats with full scale at 1, or
    8-, 16- or 32-bit PCM integers. `seed_labels` holds (start, end, name), in seconds.
    Bad input raises an `AcousticRegionsError`.
    """
    frames = _validate_samples(samples)
    if sample_rate not in SAMPLE_RATES:
        raise InputError(
            f"sample_rate must be a whole number from {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz, "
            f"got {sample_rate!r}"
        )
    preprocessor = AudioPreprocessor(AudioSettings(channels=channels))
    with LabellingSession(
        settings, model=model, save_model=save_model, seed_spans=build_seed_spans(seed_labels)
    ) as session:
        chunks = _generate_chunks(frames, int(sample_rate), preprocessor)
        timeline = build_timeline(session.label(chunks)).apply_merges(session.merges)
        session.save()
    warnings = list(session.warnings)
    if preprocessor.bad_samples:
        warnings.append(f"{preprocessor.bad_samples} NaN or out-of-range samples were set to zero")
    return _build_result(timeline, session.get_names(), warnings)


def _validate_samples(samples: ArrayLike) -> Array:
    """Return `samples` with shape (frames, channels), without a copy if it is an array."""
    try:
        frames = np.asarray(samples)
    except ValueError as error:
        raise InputError(f"samples must be a rectangular array: {error}") from error
    if not (frames.dtype.kind == "f" or (frames.dtype.kind in "iu" and frames.itemsize <= 4)):
        raise InputError(
            f"samples must be floats, or 8-, 16- or 32-bit integers, got dtype {frames.dtype}"
        )
    if frames.ndim == 1:
        return frames[:, None]
    if frames.ndim != 2 or frames.shape[1] not in CHANNEL_COUNTS:
        raise InputError(
            f"samples must have shape (frames,) or (frames, channels) with {CHANNEL_COUNTS[0]} to "
            f"{CHANNEL_COUNTS[-1]} channels, got {frames.shape}: "
            "transpose a (channels, frames) array"
        )
    return frames


def _generate_chunks(frames: Array, rate: int, preprocessor: AudioPreprocessor) -> Iterator[Chunk]:
    block_length = _BLOCK_SECONDS * rate
    for index in range(0, len(frames), block_length):
        block = _convert_to_float(frames[index : index + block_length])
        yield from preprocessor.push(Pcm(block, rate, index, index // rate * 1_000_000_000))
    yield from preprocessor.flush()


def _convert_to_float(block: Array) -> Floats:
    with np.errstate(over="ignore"):  # the preprocessor zeroes and counts infinite samples
        floats = block.astype(np.float32, order="C")
    if block.dtype.kind != "f":
        floats *= 2.0 ** (1 - 8 * block.itemsize)
        floats -= block.dtype.kind == "u"
    return floats


def _build_result(timeline: Timeline, names: dict[int, str], warnings: list[str]) -> LabelledAudio:
    topic_ids, columns = np.unique(timeline.topics.regions, return_inverse=True)
    topic_weights = np.zeros((len(timeline.regions), len(topic_ids)))
    topic_weights[timeline.topics.documents, columns] = timeline.topics.weights
    return LabelledAudio(
        start=timeline.starts / RATE,
        end=timeline.ends / RATE,
        live_region=timeline.live_regions,
        region=timeline.regions,
        confidence=timeline.live_confidences,
        surprise=timeline.surprises,
        topic_ids=topic_ids,
        topic_weights=topic_weights,
        events=np.array([_build_event_row(event) for event in timeline.events], _EVENT_DTYPE),
        names=names,
        warnings=warnings,
    )


def _build_event_row(event: EventRecord) -> tuple[Any, ...]:
    onset, anomaly = event.onset, event.anomaly
    return (
        onset.start / RATE,
        onset.end / RATE,
        onset.region,
        onset.surprise,
        anomaly.kind.name.lower(),
        (anomaly.end - anomaly.start) / RATE,
        anomaly.level_dbfs,
    )
