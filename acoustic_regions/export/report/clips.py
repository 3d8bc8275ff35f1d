"""Extract a short MP3 clip of each region and event for the report."""

import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import av
import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.arrays import Floats
from acoustic_regions.export.timeline import Timeline
from acoustic_regions.regions.labels import UNKNOWN

CLIP_SAMPLES = 4 * RATE
# At 16 kB a clip, these limit the page to a few megabytes.
MAX_REGION_CLIPS, MAX_EVENT_CLIPS = 64, 32
_SMOOTHING_DOCUMENTS = 8


@dataclass(frozen=True)
class Clips:
    """MP3 data, by region id and by anomaly id."""

    regions: dict[int, bytes]
    events: dict[int, bytes]


def extract_clips(items: Iterable[object], timeline: Timeline) -> Clips:
    """Read `items` for clips of the regions with most documents and the most surprising events."""
    document_counts = Counter(timeline.regions[timeline.regions != UNKNOWN].tolist())
    region_starts = {
        region: _find_typical_start(timeline, region)
        for region, _ in document_counts.most_common(MAX_REGION_CLIPS)
    }
    event_starts = {
        event.anomaly.id: max(0, event.anomaly.start - RATE)
        for event in timeline.select_top_events(MAX_EVENT_CLIPS)
    }
    starts = {*region_starts.values(), *event_starts.values()}
    clips = {start: np.zeros(CLIP_SAMPLES, np.float32) for start in starts}
    for chunk in (item for item in items if isinstance(item, Chunk)):
        for start, clip in clips.items():
            first, end = max(start, chunk.index), min(start + CLIP_SAMPLES, chunk.end)
            if first < end:
                overlap = chunk.samples[first - chunk.index : end - chunk.index]
                clip[first - start : end - start] = overlap
    return Clips(
        {region: _encode_mp3(clips[start]) for region, start in region_starts.items()},
        {event: _encode_mp3(clips[start]) for event, start in event_starts.items()},
    )


def _find_typical_start(timeline: Timeline, region: int) -> int:
    """Return the first sample of a clip of `region` with low surprise, away from its boundaries."""
    is_inside = timeline.regions == region
    scores = is_inside * (1 + 1 / (1 + np.maximum(timeline.surprises, 0)))
    smoothed = np.convolve(scores, np.ones(min(len(scores), _SMOOTHING_DOCUMENTS)), "same")
    document = (smoothed * is_inside).argmax()
    return max(0, int(timeline.starts[document] + timeline.ends[document] - CLIP_SAMPLES) // 2)


def _encode_mp3(samples: Floats) -> bytes:
    """Normalise `samples` to -20 dBFS RMS, or less to avoid clipping, and encode them."""
    gain = min(0.1 / (samples.std() + 1e-9), 0.9 / (np.abs(samples).max() + 1e-9))
    frame = av.AudioFrame.from_ndarray((samples * gain).astype(np.float32)[None], "fltp", "mono")
    frame.sample_rate = RATE
    file = io.BytesIO()
    with av.open(file, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=RATE, layout="mono", bit_rate=32_000)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
