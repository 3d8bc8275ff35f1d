"""The options and control flow that `label` and `report` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.audio.recording import Item
from acoustic_regions.cli.inputs import Job, JobRunner
from acoustic_regions.cli.options import build_settings
from acoustic_regions.cli.terminal import print_line, print_warning
from acoustic_regions.common.errors import InputError, ModelError, SettingsError
from acoustic_regions.regions.labels import SeedSpan, Update
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.session import LabellingSession, build_seed_spans
from acoustic_regions.settings.audio import AudioSettings, BagSettings
from acoustic_regions.settings.navigation import MapSettings
from acoustic_regions.settings.regions import RegionSettings

LABELLING_SETTINGS = (AudioSettings, BagSettings, RegionSettings, MapSettings)

OutputWriter = Callable[[], str]
"""Writes one input's files with the ids and names at the time of the call. Returns a summary."""
LabelJob = Callable[[Namespace, Job, LabellingSession], OutputWriter]


def add_model_options(parser: ArgumentParser) -> None:
    """Add `--model`, `--save-model` and `--seed-labels`."""
    parser.add_argument("--model", type=Path, metavar="DIR", help="Start from this saved model.")
    parser.add_argument(
        "--save-model",
        type=Path,
        metavar="DIR",
        help="Learn the inputs in order into one model, and save it with its map.",
    )
    parser.add_argument(
        "--seed-labels",
        type=Path,
        metavar="FILE",
        help="Start named regions from the spans of this truth file of the first input.",
    )


def label_inputs(
    args: Namespace, runner: JobRunner, label_job: LabelJob, *, keep_path: bool = False
) -> int:
    """Run `label_job` on each input: in one session with `--save-model`, or else in its own."""
    if args.seed_labels and len(args.inputs) > 1 and not args.save_model:
        raise SettingsError(
            f"--seed-labels describes one input, got {len(args.inputs)}: "
            "add --save-model to learn them into one model, seeded on the first"
        )
    open_session = partial(
        LabellingSession,
        build_settings(args, RegionSettings),
        build_settings(args, MapSettings),
        model=args.model,
        save_model=args.save_model,
        seed_spans=_read_seed_spans(args.seed_labels) if args.seed_labels else (),
        keep_path=keep_path,
    )
    if args.save_model:
        runner.guard.check_path(ModelDirectory(args.save_model).regions_path)
        with open_session() as session:
            return _learn_inputs(runner, label_job, session, bool(args.seed_labels))

    def label_independently(args: Namespace, job: Job) -> str:
        with open_session() as session:
            return label_job(args, job, session)()

    return runner.run_all_jobs(label_independently)


def generate_updates(
    job: Job, session: LabellingSession, chunk_consumer: Callable[[Chunk], object] | None = None
) -> Iterator[Update]:
    """Yield the updates for `job`, passing each chunk to `chunk_consumer` before the model."""
    items = job.read_items()
    yield from session.label(_forward_chunks(items, chunk_consumer) if chunk_consumer else items)
    job.warnings.extend(session.warnings)


def _forward_chunks(items: Iterable[Item], consumer: Callable[[Chunk], object]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Chunk):
            consumer(item)
        yield item


def _learn_inputs(
    runner: JobRunner, label_job: LabelJob, session: LabellingSession, is_seeded: bool
) -> int:
    """Write the outputs after the last input, so that they all use the saved model's ids.

    The model is saved last, and only if nothing failed, so that a retry learns no input twice.
    """
    writers = []
    for index, path in enumerate(runner.inputs):
        result = runner.run_job(index, lambda args, job: label_job(args, job, session))
        result.print_diagnostics()
        if result.value:
            writers.append((path, result.value))
        elif is_seeded and index == 0:  # the seed spans must not be applied to the next input
            return 1
    summaries = [f"{path}: {write_outputs()}" for path, write_outputs in writers]
    failure_count = len(runner.inputs) - len(writers)
    if not failure_count:
        session.save()
    elif writers:
        print_warning(f"the model was not saved: {failure_count} of the inputs failed")
    for summary in summaries:
        print_line(summary)
    return int(failure_count > 0)


def _read_seed_spans(path: Path) -> list[SeedSpan]:
    from acoustic_regions.evaluation.truth import read_truth

    spans = read_truth(path)
    try:
        return build_seed_spans((span.start, span.end, span.label) for span in spans)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except ModelError as error:
        raise InputError(f"{path}: {error}: correct it, and save the file as UTF-8") from error
