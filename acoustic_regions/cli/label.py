"""Label recordings. Writes DIR/<stem>.regions.csv, .visits.csv and .events.csv for each."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from acoustic_regions.cli.inputs import Job, JobRunner, add_inputs
from acoustic_regions.cli.labelling import (
    LABELLING_SETTINGS,
    OutputWriter,
    add_model_options,
    generate_updates,
    label_inputs,
)
from acoustic_regions.cli.options import add_settings, build_settings, format_option
from acoustic_regions.common.errors import SettingsError
from acoustic_regions.export import audacity, text_files
from acoustic_regions.export.text_files import NameLookup
from acoustic_regions.export.timeline import Timeline, build_timeline
from acoustic_regions.regions.labels import Update
from acoustic_regions.session import LabellingSession
from acoustic_regions.settings.batch import BatchSettings
from acoustic_regions.settings.events import EventClipSettings
from acoustic_regions.settings.regions import RegionSettings

_SUFFIXES = ("regions.csv", "visits.csv", "events.csv")
# Each option adds the output with this suffix and description.
_OPTIONAL_OUTPUTS = {
    "topic_weights": ("topics.csv", "the topic proportions of each document"),
    "audacity": ("labels.txt", "a label track"),
    "bag": ("regions.mcap", "the live messages, for Foxglove"),
}


def add_arguments(parser: ArgumentParser) -> None:
    """Declare this verb's arguments."""
    add_inputs(parser)
    add_model_options(parser)
    for name, (suffix, description) in _OPTIONAL_OUTPUTS.items():
        parser.add_argument(
            format_option(name),
            action="store_true",
            help=f"Also write <stem>.{suffix}: {description}.",
        )
    parser.add_argument(
        "--batch",
        action="store_true",
        help="Use the paper's offline method, with as many regions as --topics.",
    )
    add_settings(parser, *LABELLING_SETTINGS, EventClipSettings, BatchSettings)


def run(args: Namespace) -> int:
    """Label each input."""
    _check_batch_options(args)
    runner = JobRunner(args, poses=not args.batch)
    _check_outputs(args, runner)
    if args.batch:
        return runner.run_all_jobs(_label_in_batch)
    return label_inputs(args, runner, _label_online)


def _check_batch_options(args: Namespace) -> None:
    for name in ("model", "save_model", "seed_labels", "event_clip_directory"):
        if args.batch and getattr(args, name):
            raise SettingsError(
                f"--batch keeps no model and detects no events: omit {format_option(name)}"
            )
    for name in BatchSettings.get_declarations():
        if getattr(args, name) is not None and not args.batch:
            raise SettingsError(f"{format_option(name)} needs --batch")


def _check_outputs(args: Namespace, runner: JobRunner) -> None:
    """Raise `OutputError` before anything is written, if any output would destroy data."""
    optional = [suffix for name, (suffix, _) in _OPTIONAL_OUTPUTS.items() if getattr(args, name)]
    for outputs in runner.outputs:
        paths = {suffix: outputs.get_path(suffix) for suffix in (*_SUFFIXES, *optional)}
        if args.audacity:
            audacity.require_unedited_track(paths["labels.txt"], paths["visits.csv"])
    if args.event_clip_directory:  # the recorder deletes old clips to stay within its quota
        directory = Path(args.event_clip_directory).expanduser()
        for path in (directory / "event.wav", *directory.glob("*event-*-at-*.wav")):
            runner.guard.check_path(path)


def _label_online(args: Namespace, job: Job, session: LabellingSession) -> OutputWriter:
    # Only the option enables clips: a robot's parameter file must not direct them to the robot's
    # own directory, where they would evict its clips.
    if args.event_clip_directory:
        updates = _record_event_clips(build_settings(args, EventClipSettings), job, session)
    else:
        updates = generate_updates(job, session)
    get_name = session.catalog.get_name
    timeline = _consume_updates(args, job, updates, get_name)
    return lambda: _write_tables(args, job, timeline.apply_merges(session.merges), get_name)


def _label_in_batch(args: Namespace, job: Job) -> str:
    from acoustic_regions.regions.batch import label_batch

    def get_name(_region: int) -> str:
        return ""

    settings = build_settings(args, BatchSettings), build_settings(args, RegionSettings)
    timeline = _consume_updates(args, job, label_batch(job.read_items(), *settings), get_name)
    return _write_tables(args, job, timeline, get_name)


def _record_event_clips(
    settings: EventClipSettings, job: Job, session: LabellingSession
) -> Iterator[Update]:
    from acoustic_regions.export.event_clips import EventClipRecorder

    recorder = EventClipRecorder(settings, prefix=job.outputs.stem)
    for update in generate_updates(job, session, recorder.push):
        for event in update.events:
            recorder.record_event(event)
        yield update
    recorder.flush()


def _consume_updates(
    args: Namespace, job: Job, updates: Iterable[Update], get_name: NameLookup
) -> Timeline:
    if args.bag:
        from acoustic_regions.export.mcap import record_updates

        updates = record_updates(job.get_output_path("regions.mcap"), updates, get_name)
    return build_timeline(updates)


def _write_tables(args: Namespace, job: Job, timeline: Timeline, get_name: NameLookup) -> str:
    get_path, stamped = job.get_output_path, job.recording.is_bag
    text_files.write_regions(get_path("regions.csv"), timeline, stamped=stamped)
    text_files.write_visits(get_path("visits.csv"), timeline, get_name, stamped=stamped)
    text_files.write_events(get_path("events.csv"), timeline, stamped=stamped)
    if args.topic_weights:
        text_files.write_topic_weights(get_path("topics.csv"), timeline, stamped=stamped)
    if args.audacity:
        audacity.write_label_track(get_path("labels.txt"), timeline, get_name)
    return f"{timeline.format_summary()}, in {get_path('regions.csv')}"
