"""Writers of sound and video files for tests."""

import av
import numpy as np
import soundfile

from acoustic_regions.audio.chunk import RATE
from support.bags import to_pcm16


def write_sound_file(path, samples, rate=RATE, **options):
    """Write `samples` with libsndfile, quantised to 16 bits unless the subtype is a float."""
    is_float = options.get("subtype") in ("FLOAT", "DOUBLE")
    soundfile.write(path, samples if is_float else to_pcm16(samples), rate, **options)
    return path


def write_media_file(path, codec, samples, rate=48_000, video=False):
    """Write mono `samples` as stereo with FFmpeg. A `codec` of None omits the audio stream."""
    with av.open(str(path), "w") as container:
        if video:
            video_stream = container.add_stream("mpeg4", rate=5, width=64, height=48)
        if codec:
            stream = container.add_stream(codec, rate=rate, layout="stereo")
            planes = np.tile(samples.astype(np.float32), (2, 1))
            frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout="stereo")
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
        if video:
            image = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), format="rgb24")
            container.mux([*video_stream.encode(image), *video_stream.encode(None)])
    return path
