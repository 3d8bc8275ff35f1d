"""Train a footstep model on your own recordings, or adapt an existing model to them."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.recording import list_audio_files, read_samples
from acoustic_regions.cli.options import add_settings, build_settings
from acoustic_regions.cli.output_guard import OutputGuard
from acoustic_regions.cli.terminal import print_line, print_warning
from acoustic_regions.common.errors import InputError, ModelError, OutputError, SettingsError
from acoustic_regions.common.storage import write_atomically
from acoustic_regions.evaluation.sheet import read_rows
from acoustic_regions.export.tables import escape_text, open_csv_writer
from acoustic_regions.footsteps.model import SHIPPED_PATH, FootstepModel, load_model
from acoustic_regions.footsteps.training.augmentation import generate_clips
from acoustic_regions.footsteps.training.sources import Role, Source, assign_folds
from acoustic_regions.footsteps.training.trainer import fit_folds
from acoustic_regions.settings.audio import AudioSettings, BagSettings

MIN_SECONDS, MAX_HOURS = 10, 10
_REQUIRED_ROLES = (Role.WALKING, Role.OTHER)
_ROLE_DESCRIPTIONS = {
    Role.WALKING: "someone walking throughout",
    Role.OTHER: "nobody walking",
    Role.NOISE: "the robot's own fans and motors, to mix into the other recordings",
    Role.IMPULSE_RESPONSE: "the impulse response of a room, to apply to the other recordings",
}
_CREDITS_SUFFIX, _CREDITS_COLUMNS = ".credits.csv", ["credit", "licence"]


def add_arguments(parser: ArgumentParser) -> None:
    """Add the verb's arguments."""
    for role, description in _ROLE_DESCRIPTIONS.items():
        parser.add_argument(
            f"--{role.value}",
            dest=role.value,
            nargs="+",
            action="extend",
            type=Path,
            default=[],
            required=role in _REQUIRED_ROLES,
            metavar="PATH",
            help=f"Recordings, or directories of them, with {description}.",
        )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="The new model. An existing file is replaced only if it is a footstep model.",
    )
    parser.add_argument(
        "--adapt",
        nargs="?",
        const="",
        metavar="FILE",
        help="Start from this model, or from the shipped one. Best with little audio.",
    )
    parser.add_argument(
        "--index",
        type=Path,
        metavar="TABLE",
        help="Each recording's path, group, licence and credit. Credits go beside the model.",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="Default: 0.")
    add_settings(parser, AudioSettings, BagSettings)


def run(args: Namespace) -> int:
    """Train and write the model, and print its cross-validated recall and false alarm rate."""
    if args.seed < 0:
        raise SettingsError(f"seed must be at least 0, got {args.seed}")
    base = None if args.adapt is None else load_model(args.adapt)
    roles = _list_recordings(args)
    _check_outputs(args, list(roles))
    entries = _read_index(args.index, list(roles)) if args.index else {}
    sources = _read_sources(args, roles, entries)
    rng = np.random.default_rng(args.seed)
    with write_atomically(args.out) as partial:
        partial.touch()  # an unwritable path fails before the training does
        clips = generate_clips(sources, rng)
        progress = tqdm(clips, unit=" clips", leave=False, disable=not sys.stderr.isatty())
        model, scores = fit_folds(progress, rng, base).build_model()
        model.save(partial)
    if entries:
        write_credits(args.out, [(entry.credit, entry.licence) for entry in entries.values()])
    print_line(
        f"{args.out}: in simulated rooms and noise, it detects {scores.recall:.0%} of held-out "
        f"clips of walking and {scores.false_alarm_rate:.1%} of the others"
    )
    return 0


@dataclass(frozen=True)
class _IndexEntry:
    group: str
    licence: str
    credit: str


def _list_recordings(args: Namespace) -> dict[Path, Role]:
    roles: dict[Path, Role] = {}
    for role in Role:
        for path in list_audio_files(getattr(args, role.value)):
            if (first := roles.setdefault(path.resolve(), role)) is not role:
                raise InputError(f"{path}: is under both --{first.value} and --{role.value}")
    return roles


def _check_outputs(args: Namespace, recordings: list[Path]) -> None:
    """Raise `OutputError` if an output would replace an input or a file of another kind."""
    base_path = None if args.adapt is None else Path(args.adapt or SHIPPED_PATH).expanduser()
    guard = OutputGuard([*recordings, args.index, args.params_file, base_path])
    if args.out.is_dir():
        raise OutputError(f"{args.out}: --out must be a file such as steps.npz, got a directory")
    if guard.check_path(args.out).exists():
        try:
            FootstepModel.load(args.out)
        except ModelError as error:
            raise OutputError(
                f"{args.out}: exists and is not a footstep model: choose another --out"
            ) from error
    credits_path = args.out.with_suffix(_CREDITS_SUFFIX)
    if (
        args.index
        and guard.check_path(credits_path).exists()
        and not _is_credits_table(credits_path)
    ):
        raise OutputError(
            f"{credits_path}: exists and is not a credits table: choose another --out"
        )


def _is_credits_table(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.readline(100).strip() == ",".join(_CREDITS_COLUMNS).encode()
    except OSError:
        return False


def _read_index(index_path: Path, recordings: list[Path]) -> dict[Path, _IndexEntry]:
    entries = {}
    for row in read_rows(index_path, ("path", "group", "licence", "credit")):
        path, group, licence, credit = row.cells.values()
        entries[(index_path.parent / path).resolve()] = _IndexEntry(group or path, licence, credit)
    for recording in recordings:
        if recording not in entries:
            raise InputError(f"{index_path}: has no row for {recording}")
    return {recording: entries[recording] for recording in recordings}


def _read_sources(
    args: Namespace, roles: dict[Path, Role], entries: dict[Path, _IndexEntry]
) -> list[Source]:
    audio, bag = build_settings(args, AudioSettings), build_settings(args, BagSettings)
    sources, sample_count = [], 0
    for path, role in roles.items():
        samples = read_samples(path, audio, bag)
        sample_count += len(samples)
        if sample_count > MAX_HOURS * 3600 * RATE:
            raise InputError(f"{path}: the total duration exceeds the limit of {MAX_HOURS} hours")
        if samples.any():
            sources.append(Source(samples, role, entries[path].group if entries else str(path)))
        else:
            print_warning(f"{path}: is silent, and is skipped")
    for role in _REQUIRED_ROLES:
        seconds = sum(len(source.samples) for source in sources if source.role is role) / RATE
        if seconds < MIN_SECONDS:
            raise InputError(
                f"{getattr(args, role.value)[0]}: --{role.value} needs at least {MIN_SECONDS} s "
                f"of sound, got {seconds:.1f} s"
            )
    folds = assign_folds([each.group for each in sources if each.role is role] for role in Role)
    return [replace(source, fold=folds.get(source.group)) for source in sources]


def write_credits(model_path: Path, credits: list[tuple[str, str]]) -> None:
    """Write the distinct (credit, licence) pairs to a table beside `model_path`."""
    rows = {(escape_text(credit), escape_text(licence)) for credit, licence in credits}
    with open_csv_writer(model_path.with_suffix(_CREDITS_SUFFIX), _CREDITS_COLUMNS) as write_row:
        for row in sorted(rows):
            write_row(row)
