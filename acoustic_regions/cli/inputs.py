"""Run a verb on each input. An unreadable input fails alone, and the others are processed."""

import glob
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.recording import Item, Recording, open_recording
from acoustic_regions.cli.options import build_settings
from acoustic_regions.cli.output_guard import OutputGuard
from acoustic_regions.cli.terminal import print_error, print_line, print_warning
from acoustic_regions.common.errors import InputError, SettingsError
from acoustic_regions.common.text import escape_control_characters
from acoustic_regions.settings.audio import AudioSettings, BagSettings

Value = TypeVar("Value")


@dataclass(frozen=True)
class OutputPaths:
    """The output files of one input."""

    directory: Path
    stem: str
    guard: OutputGuard

    def get_path(self, suffix: str) -> Path:
        """Return `<directory>/<stem>.<suffix>`. Raises `OutputError` if `guard` refuses it."""
        return self.guard.check_path(self.directory / f"{self.stem}.{suffix}")

    def remove_partial_files(self) -> None:
        """Delete the temporary files that a killed process left for this input."""
        with suppress(OSError):
            for path in self.directory.glob(f".{glob.escape(self.stem)}.*.partial"):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()


@dataclass(frozen=True)
class Job:
    """One open input and its outputs."""

    recording: Recording
    outputs: OutputPaths
    shows_progress: bool
    warnings: list[str] = field(default_factory=list)
    """Appended to by the verb, and printed after the input's path."""

    def get_output_path(self, suffix: str) -> Path:
        """Return `DIR/<stem>.<suffix>`. Raises `OutputError` if that would damage an input."""
        return self.outputs.get_path(suffix)

    def read_items(self) -> Iterator[Item]:
        """Yield the items of `recording`, with a progress bar after the first second."""
        if not self.shows_progress:
            yield from self.recording
            return
        from tqdm import tqdm

        with tqdm(
            desc=escape_control_characters(self.outputs.stem),
            total=self.recording.seconds,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {n:.0f} s of audio, {remaining} left",
            delay=1,
            leave=False,
        ) as bar:
            for item in self.recording:
                yield item
                if isinstance(item, Chunk):
                    bar.update(min(item.end / RATE, bar.total or float("inf")) - bar.n)


@dataclass(frozen=True)
class JobResult(Generic[Value]):
    """The value that a verb returned for one input, or else the error."""

    value: Value | None = None
    error: str = ""
    warnings: tuple[str, ...] = ()

    def print_diagnostics(self) -> None:
        """Print `warnings` and `error` to stderr."""
        for warning in self.warnings:
            print_warning(warning)
        if self.error:
            print_error(self.error)


def add_inputs(parser: ArgumentParser) -> None:
    """Add `INPUT... --out DIR --jobs N`. The verb also adds `AudioSettings` and `BagSettings`."""
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="An audio or video file, or a bag."
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="The output directory."
    )
    parser.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="Inputs to process in parallel."
    )


class JobRunner:
    """Opens the inputs that `add_inputs` declared. With `poses`, a bag also yields transforms."""

    def __init__(self, args: Namespace, *, poses: bool = False) -> None:
        if args.jobs < 1:
            raise SettingsError(f"--jobs must be at least 1, got {args.jobs}")
        self._args = args
        self._poses = poses
        self._settings = build_settings(args, AudioSettings), build_settings(args, BagSettings)
        self.inputs: list[Path] = args.inputs
        option_files = [
            getattr(args, name, None) for name in ("params_file", "truth", "seed_labels")
        ]
        self.guard = OutputGuard([*self.inputs, *option_files])
        self.outputs = [
            OutputPaths(args.out, stem, self.guard) for stem in make_unique_stems(self.inputs)
        ]

    def run_job(
        self, index: int, process: Callable[[Namespace, Job], Value], *, in_worker: bool = False
    ) -> JobResult[Value]:
        """Call `process` on input `index`. Only an `InputError` is caught: others affect all."""
        path = self.inputs[index]
        try:
            with open_recording(path, *self._settings, poses=self._poses) as recording:
                job = Job(recording, self.outputs[index], not in_worker and sys.stderr.isatty())
                value = process(self._args, job)
        except InputError as error:
            return JobResult(error=str(error))
        warnings = *recording.warnings, *(f"{path}: {warning}" for warning in job.warnings)
        return JobResult(value, warnings=warnings)

    def run_all_jobs(self, process: Callable[[Namespace, Job], str]) -> int:
        """Print the summary that `process` returns for each input. Return 1 if any failed."""
        failed = False
        with closing(self._generate_results(process)) as results:
            for path, result in zip(self.inputs, results, strict=True):
                result.print_diagnostics()
                if result.error:
                    failed = True
                else:
                    print_line(f"{path}: {result.value}")
        return int(failed)

    def _generate_results(
        self, process: Callable[[Namespace, Job], str]
    ) -> Generator[JobResult[str], None, None]:
        job_count = len(self.inputs)
        if min(self._args.jobs, job_count) == 1:
            yield from (self.run_job(index, process) for index in range(job_count))
            return
        from acoustic_regions.cli.worker_pool import WorkerExit, WorkerPool

        pool = WorkerPool(
            lambda index: self.run_job(index, process, in_worker=True), self._args.jobs
        )
        try:
            with closing(pool.run_tasks(job_count)) as results:
                for index, result in enumerate(results):
                    if isinstance(result, WorkerExit):
                        result = JobResult(error=f"{self.inputs[index]}: {result}")
                    yield result
        finally:
            for index in pool.unfinished_tasks:
                self.outputs[index].remove_partial_files()


def process_inputs(
    args: Namespace, process: Callable[[Namespace, Job], str], *, poses: bool = False
) -> int:
    """Call `process`, which writes one input's files and returns a summary, for each input."""
    return JobRunner(args, poses=poses).run_all_jobs(process)


def make_unique_stems(paths: Sequence[Path]) -> list[str]:
    """Return an output stem for each path. Equal stems get `-1`, `-2`... in the order given."""
    stems = [_get_stem(path) for path in paths]
    stem_counts = Counter(stem.casefold() for stem in stems)  # FAT and exFAT ignore letter case
    used_keys, suffix_numbers = set(stem_counts), Counter[str]()
    for index, stem in enumerate(stems):
        key = stem.casefold()
        if stem_counts[key] > 1:
            suffix_numbers[key] += 1
            while f"{key}-{suffix_numbers[key]}" in used_keys:
                suffix_numbers[key] += 1
            used_keys.add(f"{key}-{suffix_numbers[key]}")
            stems[index] = f"{stem}-{suffix_numbers[key]}"
    return stems


def _get_stem(path: Path) -> str:
    with suppress(OSError):  # opening the input reports the error
        if path.is_dir():
            return path.resolve().name
    return path.stem
