"""The recordings that a benchmark runs on.

A corpus is a directory. If it has an `index.tsv`, with the columns `path`, `kind` and optionally
`label`, `group`, `licence` and `credit`, that lists its recordings. Otherwise a recording's kind
is the subdirectory that it is in, and its label is the next directory down, as in
`city/park/lake.flac`. Recordings at the top level are places, of the kinds `city` and `long`.
"""

import csv
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.common.errors import InputError

PLACE_KINDS = ("city", "long")
SPLITS = ("all", "tuning", "held-out")
# Every third recording of these kinds, in the order of their paths, is held out of all tuning.
_SPLIT_KINDS = ("city", "fan", "motor")
_SUFFIXES = {".aif", ".aiff", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".wav"}


@dataclass(frozen=True)
class Clip:
    """One recording. Those of one `group` share a source, and so a fold of any validation."""

    path: Path
    kind: str
    label: str
    group: str
    licence: str = ""
    credit: str = ""

    def read(self) -> Floats:
        """Return mono samples at `RATE`. They are cached, and so read-only."""
        return _read_samples(self.path)


class Corpus:
    """The clips of `directory`. A `split` other than "all" divides the kinds in `_SPLIT_KINDS`."""

    def __init__(self, directory: Path | str, split: str = "all") -> None:
        self.directory = directory = Path(directory)
        if not directory.is_dir():
            raise InputError(f"{directory}: no such directory")
        has_index = (directory / "index.tsv").is_file()
        self.clips = _read_index(directory) if has_index else _find_clips(directory)
        for kind in _SPLIT_KINDS * (split != "all"):
            paths = sorted(clip.path for clip in self.clips if clip.kind == kind)
            dropped = set(paths[2::3]) if split == "tuning" else set(paths) - set(paths[2::3])
            self.clips = [c for c in self.clips if c.kind != kind or c.path not in dropped]

    def list_clips(self, kind: str) -> list[Clip]:
        """Return the clips of a kind, in the index's order. There is at least one."""
        clips = [clip for clip in self.clips if clip.kind == kind]
        if not clips:
            raise InputError(f"{self.directory}: has no recordings of the kind {kind!r}")
        return clips


def compute_rms(samples: Array) -> float:
    """Return the root mean square, kept above zero so that it can divide."""
    return float(np.sqrt(np.square(samples, dtype=np.float64).mean())) + 1e-9


def to_pcm16(samples: Array) -> Array:
    """Return 16-bit samples. A signal that would clip is scaled down as a whole."""
    peak = max(1.0, np.abs(samples).max())
    return np.round(samples / peak * 32767).astype("<i2")


def _read_index(directory: Path) -> list[Clip]:
    with (directory / "index.tsv").open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        if not {"path", "kind"} <= set(rows.fieldnames or ()):
            raise InputError(f"{file.name}: needs the columns path and kind")
        return [
            Clip(
                directory / row["path"],
                row["kind"],
                row.get("label") or "",
                row.get("group") or row["path"],
                row.get("licence") or "",
                row.get("credit") or "",
            )
            for row in rows
        ]


def _find_clips(directory: Path) -> list[Clip]:
    clips = []
    for path in sorted(directory.rglob("*")):
        if path.suffix.lower() in _SUFFIXES:
            relative = path.relative_to(directory)
            parents = relative.parts[:-1]
            label = parents[1] if len(parents) > 1 else ""
            clips += [Clip(path, kind, label, str(relative)) for kind in parents[:1] or PLACE_KINDS]
    return clips


@lru_cache(maxsize=1024)
def _read_samples(path: Path) -> Floats:
    try:
        channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    samples = channels.mean(axis=1)
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE)
    samples.flags.writeable = False
    return samples
