"""Make a vocabulary from recordings of many places, as a model directory to give to --model."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.recording import list_audio_files, open_recording
from acoustic_regions.cli.options import add_settings, build_settings
from acoustic_regions.cli.output_guard import OutputGuard
from acoustic_regions.cli.terminal import print_line, print_warning
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.errors import OutputError
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.settings.audio import AudioSettings, BagSettings
from acoustic_regions.words.training import train_vocabulary

# A long recording may pass through many places, so each minute counts as one.
_PLACE_SAMPLES = 60 * RATE


def add_arguments(parser: ArgumentParser) -> None:
    """Add the verb's arguments."""
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="Sound files, bags or directories."
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The new model.")
    add_settings(parser, AudioSettings, BagSettings)


def run(args: Namespace) -> int:
    """Train, and write `vocabulary.npz` into the output directory."""
    audio, bag = build_settings(args, AudioSettings), build_settings(args, BagSettings)
    paths, directory = list_audio_files(args.inputs), ModelDirectory(args.out)
    output_path = OutputGuard(paths).check_path(args.out / "vocabulary.npz")
    with directory.acquire_lock():
        if existing := directory.list_files():
            raise OutputError(
                f"{args.out}: already holds a model ({existing[0].name}): choose a new directory"
            )
        progress = tqdm(paths, unit=" files", leave=False, disable=not sys.stderr.isatty())
        vocabulary = train_vocabulary(
            place for path in progress for place in _read_places(path, audio, bag)
        )
        vocabulary.save(output_path)
    print_line(f"{args.out}: vocabulary {vocabulary.fingerprint}. Use it with --model {args.out}")
    return 0


def _read_places(path: Path, audio: AudioSettings, bag: BagSettings) -> Iterator[Floats]:
    pieces, length = [np.empty(0, np.float32)], 0
    with open_recording(path, audio, bag) as recording:
        for chunk in (item for item in recording if isinstance(item, Chunk)):
            pieces.append(chunk.samples)
            length += len(chunk.samples)
            while length >= _PLACE_SAMPLES:
                samples = np.concatenate(pieces)
                yield samples[:_PLACE_SAMPLES]
                pieces, length = [samples[_PLACE_SAMPLES:]], length - _PLACE_SAMPLES
        yield np.concatenate(pieces)
        for warning in recording.warnings:
            print_warning(warning)
