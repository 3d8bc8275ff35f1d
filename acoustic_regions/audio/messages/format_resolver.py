"""The encoding of ros-drivers' messages, which comes from `AudioInfo`, a setting or the data."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import product
from typing import Any

from acoustic_regions.audio.messages.audio_info import parse_audio_info
from acoustic_regions.audio.messages.mp3 import (
    DETECTION_BYTES,
    Mp3Decoder,
    detect_mp3,
    has_sync_word,
)
from acoustic_regions.audio.messages.payload import AudioPayload
from acoustic_regions.audio.pcm import Encoding, get_encoding
from acoustic_regions.common.errors import InputError
from acoustic_regions.settings.audio import parse_audio_format

# Twice the period of the driver's `AudioInfo`.
_INFO_TIMEOUT_NS = 10_000_000_000
_MAX_PENDING_MESSAGES = 4000

# The formats that an error message suggests, the most common first.
_COMMON_SAMPLE_FORMATS = ("S16LE", "S32LE", "F32LE", "S24LE", "U8")
_COMMON_RATES = (16_000, 44_100, 48_000, 8_000, 22_050, 32_000, 96_000)
_COMMON_CHANNEL_COUNTS = (1, 2, 4, 6, 8, 16)
_BYTE_RATE_TOLERANCE = 0.05
_MAX_SUGGESTIONS = 6
_MIN_MEASUREMENT_NS = 500_000_000


class FormatResolver:
    """Assigns an encoding to payloads that have none. A PCM format is never guessed.

    A valid `AudioInfo` overrides `audio_format`. MP3 is detected from the data and overrides both,
    because a driver that restarts as MP3 sends audio before its new `AudioInfo`.
    """

    def __init__(self, topic: str, audio_format: str) -> None:
        self.dropped_count = 0
        """Number of messages that timed out waiting for a format."""
        self.warning = ""
        """Set when an `AudioInfo` contradicts `audio_format`."""
        self._info_topic = topic.removesuffix("_stamped") + "_info"
        fields = parse_audio_format(audio_format)
        self._configured_encoding = self._encoding = get_encoding(*fields) if fields else None
        self._has_format = bool(fields)
        self._mp3_decoder: Mp3Decoder | None = None
        self._info_error = ""
        self._pending: deque[AudioPayload] = deque()
        self._unchecked_bytes = 0
        self._is_confirmed_pcm = False

    @property
    def pcm_encoding(self) -> Encoding | None:
        """The encoding, while the stream is known to be PCM."""
        is_pcm = self._is_confirmed_pcm and self._has_format and not self._mp3_decoder
        return self._encoding if is_pcm else None

    @property
    def problem(self) -> str | None:
        """Why arriving audio cannot be decoded."""
        if self._has_format or self._mp3_decoder or not (self._pending or self._info_error):
            return None
        cause = self._info_error or f"no AudioInfo on {self._info_topic} announces its format"
        return f"{cause}; {_suggest_formats(list(self._pending))}"

    def push_info(self, info: Any) -> list[AudioPayload]:
        """Apply an `AudioInfo`, and return the payloads that were waiting for it."""
        try:
            encoding = parse_audio_info(info)
        except InputError as error:
            if not self._configured_encoding:
                self._has_format, self._mp3_decoder = False, None
                self._info_error = f"its AudioInfo is unusable: {error}"
                return []
            encoding = self._configured_encoding
        if self._configured_encoding and encoding != self._configured_encoding:
            self.warning = (
                f"audio_format {self._configured_encoding} is ignored, "
                f"since AudioInfo announces {encoding or 'MP3'}"
            )
        if self._has_format and encoding == self._encoding:
            return []
        self._has_format, self._encoding = True, encoding
        self._info_error, self._is_confirmed_pcm = "", False
        self._mp3_decoder = None if encoding else self._mp3_decoder or Mp3Decoder()
        return self._resolve_pending()

    def push(self, payload: AudioPayload) -> list[AudioPayload]:
        """Return the payloads whose encoding is now known."""
        if self._mp3_decoder:
            return self._decode_mp3(self._mp3_decoder, [payload])
        if self.pcm_encoding and not self._pending and not has_sync_word(payload.data):
            return [payload._replace(encoding=self._encoding)]
        self._pending.append(payload)
        self._unchecked_bytes += len(payload.data)
        while not self._has_format and (
            len(self._pending) > _MAX_PENDING_MESSAGES
            or payload.stamp_ns - self._pending[0].stamp_ns > _INFO_TIMEOUT_NS
        ):
            self._pending.popleft()
            self.dropped_count += 1
        return self._resolve_pending()

    def flush(self) -> list[AudioPayload]:
        """Return the payloads that were waiting only for MP3 detection."""
        return self._resolve_pending(is_final=True)

    def _resolve_pending(self, *, is_final: bool = False) -> list[AudioPayload]:
        if not (self._mp3_decoder or is_final or self._unchecked_bytes >= DETECTION_BYTES):
            return []
        self._unchecked_bytes = 0
        if not self._mp3_decoder and self._pending and detect_mp3(self._join_newest_data()):
            self._mp3_decoder = Mp3Decoder()
        if not (self._mp3_decoder or self._has_format):
            return []
        payloads, self._pending = list(self._pending), deque()
        if self._mp3_decoder:
            return self._decode_mp3(self._mp3_decoder, payloads)
        self._is_confirmed_pcm = True
        return [payload._replace(encoding=self._encoding) for payload in payloads]

    def _join_newest_data(self) -> bytes:
        data = b""
        for payload in reversed(self._pending):
            data = payload.data[: 2 * DETECTION_BYTES] + data
            if len(data) >= 2 * DETECTION_BYTES:
                break
        return data

    def _decode_mp3(self, decoder: Mp3Decoder, payloads: list[AudioPayload]) -> list[AudioPayload]:
        try:
            return [
                payload._replace(data=decoded[0], encoding=decoded[1])
                for payload in payloads
                if (decoded := decoder.push(payload.data))
            ]
        except InputError:
            if self._encoding or not self._has_format:  # MP3 was only detected, and has ended
                self._mp3_decoder, self._is_confirmed_pcm = None, False
            raise


def _suggest_formats(payloads: Sequence[AudioPayload]) -> str:
    """Return advice that names `audio_format`, the measured byte rate and the matching formats."""
    advice = "set audio_format (--audio-format) to ENCODING:RATE:CHANNELS"
    byte_rate = _measure_byte_rate(payloads)
    if not byte_rate:
        return f"{advice}, as in s16le:16000:1"
    size_divisor = math.gcd(*(len(payload.data) for payload in payloads))
    candidates = product(_COMMON_SAMPLE_FORMATS, _COMMON_RATES, _COMMON_CHANNEL_COUNTS)
    matches = [
        str(encoding)
        for encoding in (get_encoding(*fields) for fields in candidates)
        if size_divisor % encoding.frame_bytes == 0
        and abs(byte_rate / (encoding.rate * encoding.frame_bytes) - 1) < _BYTE_RATE_TOLERANCE
    ]
    formats = ", ".join(matches[:_MAX_SUGGESTIONS]) or "no common format"
    return f"{advice}: about {float(f'{byte_rate:.3g}'):.0f} bytes/s arrive, which fits {formats}"


def _measure_byte_rate(payloads: Sequence[AudioPayload]) -> float | None:
    """Return the median bytes per second over sliding windows, which ignores pauses and bursts."""
    rates, start, window_bytes = [], 0, 0
    total_ns = payloads[-1].stamp_ns - payloads[0].stamp_ns if payloads else 0
    window_ns = max(total_ns // 4, _MIN_MEASUREMENT_NS)
    for index in range(1, len(payloads)):
        window_bytes += len(payloads[index].data)
        while (span_ns := payloads[index].stamp_ns - payloads[start].stamp_ns) >= window_ns:
            rates.append(window_bytes * 1e9 / span_ns)
            start += 1
            window_bytes -= len(payloads[start].data)
    return sorted(rates)[len(rates) // 2] if rates else None
