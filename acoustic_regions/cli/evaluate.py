"""Score a `.regions.csv` against the truth, second by second.

ARI is the adjusted Rand index: 1 is perfect, and random labels score 0. TPR is the fraction of
same-region pairs of seconds that have equal labels, and FPR is that fraction of different-region
pairs. Delay is the median time from entering a region to a stable live label.
"""

import argparse
import dataclasses
import json
import math
from pathlib import Path
from typing import Any

from acoustic_regions.cli.terminal import print_line, print_warning
from acoustic_regions.common.errors import InputError, SettingsError
from acoustic_regions.evaluation.scores import Scores, score_track
from acoustic_regions.evaluation.track import read_track
from acoustic_regions.evaluation.truth import read_truth

# The end of the last span is often rounded, and a final partial document has no label.
_END_TOLERANCE_SECONDS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare this verb's arguments."""
    parser.add_argument("labels", type=Path, help="A .regions.csv that `label` wrote.")
    parser.add_argument(
        "truth", type=Path, help="A CSV of start,end,label in seconds, or an Audacity label track."
    )
    parser.add_argument(
        "--margin-seconds",
        type=float,
        default=0.0,
        metavar="S",
        help="Exclude this time at each end of each true span. Default: 0.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON, with null for undefined.")


def run(args: argparse.Namespace) -> int:
    """Print the scores."""
    if not 0 <= args.margin_seconds < math.inf:
        raise SettingsError(f"--margin-seconds must be at least 0, got {args.margin_seconds:g}")
    track, truth = read_track(args.labels), read_truth(args.truth)
    try:
        scores = score_track(track, truth, args.margin_seconds)
    except InputError as error:
        raise InputError(f"{args.truth}: {error}") from error
    if truth[-1].end > track.end[-1] + _END_TOLERANCE_SECONDS:
        print_warning(
            f"{args.truth} runs to {truth[-1].end:g} s, but the labels end at "
            f"{track.end[-1]:g} s: the rest is not scored"
        )
    for line in [_format_json(scores)] if args.json else _format_table(scores):
        print_line(line)
    return 0


def _format_table(scores: Scores) -> list[str]:
    lines = [f"{'':8}{'ARI':>7}{'TPR':>7}{'FPR':>7}"]
    for name, agreement in (("live", scores.live), ("settled", scores.settled)):
        cells = (
            "-" if math.isnan(value) else f"{value:.3f}" for value in dataclasses.astuple(agreement)
        )
        lines.append(f"{name:8}" + "".join(f"{cell:>7}" for cell in cells))
    delay = "-" if math.isnan(scores.delay_seconds) else f"{scores.delay_seconds:.2f} s"
    lines += [
        f"delay     {delay}",
        f"regions   {scores.regions} found, {scores.true_regions} true",
        f"scored    {scores.seconds} s",
    ]
    return lines


def _format_json(scores: Scores) -> str:
    def replace_nan(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: None if value != value else value for name, value in fields}

    return json.dumps(dataclasses.asdict(scores, dict_factory=replace_nan))
