"""Detection and decoding of MP3 that is split across messages at arbitrary offsets."""

from acoustic_regions.audio.pcm import Encoding, get_encoding
from acoustic_regions.common.errors import InputError

_MAX_FRAME_BYTES = 1441
# About one PCM sample in a thousand resembles a frame header, so one header proves nothing.
_SYNC_FRAME_COUNT = 5
DETECTION_BYTES = (_SYNC_FRAME_COUNT + 2) * _MAX_FRAME_BYTES
"""MP3 of this length is detected, wherever it was split."""


def has_sync_word(data: bytes) -> bool:
    """Return whether `data` starts with the sync word of an MPEG layer III frame."""
    return len(data) > 1 and data[0] == 0xFF and data[1] & 0xE6 == 0xE2


def detect_mp3(data: bytes) -> bool:
    """Return whether `data` contains a run of consecutive MP3 frames."""
    return bool(_FrameParser(is_synchronized=False).push(data))


class Mp3Decoder:
    """Decodes complete frames, and discards other bytes, such as those around a lost message."""

    def __init__(self) -> None:
        self._parser = _FrameParser(is_synchronized=True)
        self._undecoded_bytes = 0

    def push(self, data: bytes) -> tuple[bytes, Encoding] | None:
        """Return the PCM of the frames that `data` completes, if any."""
        import av

        from acoustic_regions.audio.av_frames import convert_frame

        pieces: list[bytes] = []
        encoding = None
        for packet in self._parser.push(data):
            try:
                frames = self._parser.codec.decode(av.Packet(packet))
            except av.FFmpegError:
                continue
            for frame in frames:
                samples = convert_frame(frame)
                frame_encoding = get_encoding("F32LE", frame.sample_rate, samples.shape[1])
                if frame_encoding is not encoding:
                    pieces, encoding = [], frame_encoding
                pieces.append(samples.tobytes())
        self._undecoded_bytes = 0 if encoding else self._undecoded_bytes + len(data)
        if self._undecoded_bytes > 2 * DETECTION_BYTES:
            self._parser, self._undecoded_bytes = _FrameParser(is_synchronized=False), 0
            raise InputError(f"expected MP3, got {2 * DETECTION_BYTES} bytes with no MP3 frame")
        return (b"".join(pieces), encoding) if encoding else None


class _FrameParser:
    """FFmpeg's parser. After invalid bytes, it withholds frames until it has a consistent run."""

    def __init__(self, is_synchronized: bool) -> None:
        import av  # slow to import, and only some streams need it

        self.codec = av.AudioCodecContext.create("mp3", "r")
        self._is_synchronized = is_synchronized
        self._pending: list[bytes] = []

    def push(self, data: bytes) -> list[bytes]:
        frames: list[bytes] = []
        for packet in map(bytes, self.codec.parse(data) if data else ()):
            if not has_sync_word(packet) or not 4 < len(packet) <= _MAX_FRAME_BYTES:
                self._is_synchronized, self._pending = False, []
                continue
            if self._pending and packet[1] != self._pending[0][1]:  # another MPEG version
                self._pending = []
            self._pending.append(packet)
            if self._is_synchronized or len(self._pending) >= _SYNC_FRAME_COUNT:
                frames += self._pending
                self._is_synchronized, self._pending = True, []
        return frames
