"""Write DIR/<stem>.report.html: regions, topics, events, footsteps and speech, on one page."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from acoustic_regions.audio.recording import open_recording
from acoustic_regions.cli.inputs import Job, JobRunner, add_inputs
from acoustic_regions.cli.labelling import (
    LABELLING_SETTINGS,
    OutputWriter,
    add_model_options,
    generate_updates,
    label_inputs,
)
from acoustic_regions.cli.options import add_settings, build_settings
from acoustic_regions.common.errors import InputError, SettingsError
from acoustic_regions.evaluation.truth import Span, read_truth
from acoustic_regions.export.report.clips import Clips, extract_clips
from acoustic_regions.export.report.page import ReportData, score_timeline, write_page
from acoustic_regions.export.report.traces import Traces
from acoustic_regions.export.timeline import Timeline, build_timeline
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.session import LabellingSession
from acoustic_regions.settings.audio import AudioSettings, BagSettings
from acoustic_regions.settings.footsteps import FootstepSettings
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.settings.speech import SpeechSettings
from acoustic_regions.speech.detector import SpeechDetector

_SUFFIX = "report.html"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare this verb's arguments."""
    add_inputs(parser)
    add_model_options(parser)
    parser.add_argument("--truth", type=Path, metavar="FILE", help="Score against this truth file.")
    parser.add_argument(
        "--clips",
        action="store_true",
        help="Add a few seconds of each region and event. Without it, the page holds no audio.",
    )
    add_settings(parser, *LABELLING_SETTINGS, FootstepSettings, SpeechSettings)


def run(args: Namespace) -> int:
    """Write a page for each input."""
    if args.truth and len(args.inputs) > 1:
        raise SettingsError(f"--truth describes one input, got {len(args.inputs)}")
    runner = JobRunner(args, poses=True)
    for outputs in runner.outputs:
        outputs.get_path(_SUFFIX)  # raises before anything is written
    truth = read_truth(args.truth) if args.truth else []
    return label_inputs(args, runner, partial(_analyse_input, truth), keep_path=True)


def _analyse_input(
    truth: Sequence[Span], args: Namespace, job: Job, session: LabellingSession
) -> OutputWriter:
    traces = Traces(
        FootstepDetector(build_settings(args, FootstepSettings)),
        SpeechDetector(build_settings(args, SpeechSettings)),
    )
    unmerged_timeline = build_timeline(generate_updates(job, session, traces.push))
    if not len(unmerged_timeline.ends):
        raise InputError(f"{job.recording.path}: too short to label")
    if truth:
        try:
            score_timeline(unmerged_timeline, truth)
        except InputError as error:
            raise InputError(f"{args.truth}: {error}") from error
    waypoints = list(session.mapper.path) if session.mapper else []

    def write_report() -> str:
        timeline, path = (
            unmerged_timeline.apply_merges(session.merges),
            job.get_output_path(_SUFFIX),
        )
        data = ReportData(
            title=job.outputs.stem,
            timeline=timeline,
            names=session.get_names(),
            traces=traces,
            event_threshold=build_settings(args, RegionSettings).event_threshold,
            path=waypoints,
            truth=truth,
            clips=_read_clips(args, job.recording.path, timeline) if args.clips else None,
            warnings=[*job.recording.warnings, *job.warnings],
        )
        write_page(path, data)
        return f"{timeline.format_summary()}, in {path}"

    return write_report


def _read_clips(args: Namespace, path: Path, timeline: Timeline) -> Clips:
    settings = build_settings(args, AudioSettings), build_settings(args, BagSettings)
    with open_recording(path, *settings) as recording:
        return extract_clips(recording, timeline)
