"""A file or a bag, read as a stream of chunks, speeds and transforms."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from acoustic_regions.audio.bags.layout import is_bag, list_bags, read_magic
from acoustic_regions.audio.chunk import Chunk, Pcm
from acoustic_regions.audio.preprocessor import AudioPreprocessor
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.transform import Transform
from acoustic_regions.settings.audio import AudioSettings, BagSettings

Item = Chunk | Speed | Transform

_AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aiff", ".caf", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".w64"}
    | {".rf64", ".wav", ".avi", ".mkv", ".mov", ".mp4", ".webm"}
)
_WAVE64_MAGIC, _BIG_ENDIAN_WAV_MAGIC = b"riff", b"RIFX"


class _Reader(Protocol):
    seconds: float | None

    def read(self) -> Generator[Pcm | list[Speed | Transform], None, None]: ...

    def close(self) -> None: ...


class Recording:
    """An open file or bag: a context manager that can be iterated once.

    The first chunk has index 0, and indices always increase. Speeds and transforms precede the
    audio that they cover. Every failure is an `InputError` that names the path.
    """

    def __init__(self, path: Path, audio: AudioSettings, bag: BagSettings, poses: bool) -> None:
        self.path = path
        self._warnings: list[str] = []
        self._preprocessor = AudioPreprocessor(audio)
        self._resources = ExitStack()
        with _prefix_errors(path):
            if path.stat().st_size == 0 and path.is_file():
                raise InputError("is empty")
            self.is_bag = is_bag(path)
            # Each reader is imported on demand, so that no input loads the others' libraries.
            if self.is_bag:
                from acoustic_regions.audio.bags.reader import BagReader

                reader: _Reader = BagReader(path, audio.audio_format, bag, poses, self._warnings)
            else:
                reader = _open_file(path, self._warnings)
        self._reader = self._resources.enter_context(closing(reader))
        self.seconds = reader.seconds
        """The estimated duration, or None if the input declares none."""

    @property
    def warnings(self) -> list[str]:
        """Descriptions of damage and loss, with the path. Complete after the iteration."""
        return [f"{self.path}: {warning}" for warning in dict.fromkeys(self._warnings)]

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the input, and delete any temporary copy of it."""
        self._resources.close()

    def __iter__(self) -> Iterator[Item]:
        # Freeing one large block raises glibc's trim threshold, so that it no longer returns each
        # block's arrays to the kernel and faults them in again. That saves a tenth of a long run.
        np.empty(16 << 20, np.uint8)
        with _prefix_errors(self.path):
            first_index = None
            for item in self._resources.enter_context(closing(self._reader.read())):
                if isinstance(item, Pcm):
                    first_index = item.index if first_index is None else first_index
                    item = replace(item, index=item.index - first_index)
                    yield from self._preprocessor.push(item)
                else:
                    yield from item
            yield from self._preprocessor.flush()
            if first_index is None:
                raise InputError("; ".join(["holds no audio", *self._warnings]))
        if sample_count := self._preprocessor.bad_samples:
            self._warnings.append(
                f"{sample_count} samples were NaN or out of range, and are zeroed"
            )


def _open_file(path: Path, warnings: list[str]) -> _Reader:
    from soundfile import LibsndfileError

    from acoustic_regions.audio.files.wav import RawWavReader, WavReader, read_wav_header

    header = read_wav_header(path)
    if header and header.sample_format:
        if not (header.has_stale_sizes or header.has_undeclared_padding):
            with suppress(LibsndfileError):
                return WavReader(path)
        return RawWavReader(path, header)
    if read_magic(path).startswith((_WAVE64_MAGIC, _BIG_ENDIAN_WAV_MAGIC)):
        with suppress(LibsndfileError):
            return WavReader(path)
    from acoustic_regions.audio.files.media import MediaReader

    return MediaReader(path, warnings, ignore_length=bool(header and header.has_stale_sizes))


@contextmanager
def _prefix_errors(path: Path) -> Generator[None, None, None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file or directory") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error


def open_recording(
    path: Path | str,
    audio: AudioSettings | None = None,
    bag: BagSettings | None = None,
    poses: bool = False,
) -> Recording:
    """Open a sound file, a video or a bag. With `poses`, a bag also yields `Transform`s."""
    return Recording(Path(path), audio or AudioSettings(), bag or BagSettings(), poses)


def read_samples(
    path: Path | str, audio: AudioSettings | None = None, bag: BagSettings | None = None
) -> Floats:
    """Return a whole recording as 16 kHz mono, with any gaps removed."""
    with open_recording(path, audio, bag) as recording:
        pieces = [item.samples for item in recording if isinstance(item, Chunk)]
    return np.concatenate([np.empty(0, np.float32), *pieces])


def list_audio_files(paths: Iterable[Path | str]) -> list[Path]:
    """Return `paths`, with each directory replaced by the sound files and bags under it."""
    recordings: list[Path] = []
    for path in map(Path, paths):
        with _prefix_errors(path):
            path.stat()
            matches = sorted(_find_recordings(path)) if path.is_dir() else [path]
            if not matches:
                raise InputError("holds no sound files or bags")
        recordings += matches
    return list(dict.fromkeys(recordings))


def _find_recordings(directory: Path) -> Iterator[Path]:
    yield from list_bags(directory)
    for path in directory.rglob("*"):
        if any(part.startswith(".") for part in path.relative_to(directory).parts):
            continue
        if path.is_dir():
            yield from list_bags(path)
        elif path.suffix.lower() in _AUDIO_SUFFIXES and path.is_file():
            yield path
