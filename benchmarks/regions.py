"""Score the region labels on simulated drives through real places.

live, settled  adjusted Rand index of the label that a subscriber held, and of the final one
regions        final labels in use, over the true number
delay          median seconds from entering a region to the live label that it keeps
confident      fraction of the seconds with a confidence of 0.9 or more
precision      fraction of those whose label is right
steady         fraction of a parked robot's time in its most frequent live label
"""

import argparse
import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import soundfile
import soxr

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.errors import AcousticRegionsError
from acoustic_regions.settings.regions import RegionSettings
from benchmarks.corpus import SPLITS, Corpus
from benchmarks.scoring import compare_labellings, label_drive, score_drive
from benchmarks.simulation.drives import Drive, simulate_drive
from benchmarks.simulation.scenarios import CASES


def _transcode_mp3(samples: Floats) -> Floats:
    """Encode at a constant 128 kbit/s, and decode."""
    file = io.BytesIO()
    soundfile.write(
        file, samples, RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.2
    )
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0][: len(samples)]


def _limit_rate(rate: int) -> Callable[[Floats], Floats]:
    return lambda samples: soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE)


FORMATS: dict[str, Callable[[Floats], Floats]] = {
    "mp3": _transcode_mp3,
    "11025": _limit_rate(11_025),
    "8000": _limit_rate(8_000),
    "offset": lambda samples: samples + np.float32(0.1),
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--corpus", required=True, help="a directory of recordings")
    parser.add_argument("--split", choices=SPLITS, default="all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--drives", type=int, default=12, help="for each case and seed")
    parser.add_argument("--sweeps", type=int, default=RegionSettings.sweeps)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--seed-first-lap", action="store_true", help="and score the later laps")
    mode.add_argument("--formats", action="store_true", help="score degraded audio against clean")
    args = parser.parse_args(arguments)
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    corpus, settings = Corpus(args.corpus, args.split), RegionSettings(sweeps=args.sweeps)
    measure = (
        _measure_formats
        if args.formats
        else _measure_seeded
        if args.seed_first_lap
        else _measure_labels
    )
    for case in args.cases or CASES:
        rows = [
            measure(drive, settings)
            for drive in _generate_drives(case, corpus, args.seeds, args.drives)
        ]
        figures = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
        if "precision" in figures:
            figures["precision"] /= max(figures["confident"], 1e-9)
        print(f"{case:12}", *(f"{name} {value:.3f}" for name, value in figures.items()), flush=True)


def _generate_drives(case: str, corpus: Corpus, seeds: list[int], count: int) -> Iterator[Drive]:
    for seed in seeds:
        for index in range(count):
            yield simulate_drive(CASES[case], corpus, np.random.default_rng([seed, index]))


def _measure_labels(drive: Drive, settings: RegionSettings) -> dict[str, float]:
    return score_drive(drive.visits, label_drive(drive, settings))


def _measure_seeded(drive: Drive, settings: RegionSettings) -> dict[str, float]:
    count = sum(visit.end <= drive.first_lap_seconds for visit in drive.visits)
    return score_drive(drive.visits[count:], label_drive(drive, settings, drive.visits[:count]))


def _measure_formats(drive: Drive, settings: RegionSettings) -> dict[str, float]:
    clean = label_drive(drive, settings)
    degraded = {
        name: replace(drive, samples=convert(drive.samples)) for name, convert in FORMATS.items()
    }
    return {
        name: compare_labellings(drive.visits, clean, label_drive(each, settings))
        for name, each in degraded.items()
    }


if __name__ == "__main__":
    try:
        main()
    except AcousticRegionsError as error:
        sys.exit(f"error: {error}")
