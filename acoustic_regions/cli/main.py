"""Parse the command line, run the verb, and report an `AcousticRegionsError` as one line."""

import argparse
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from acoustic_regions import __version__
from acoustic_regions.cli.terminal import configure_streams, print_error, write_stdout
from acoustic_regions.common.errors import AcousticRegionsError
from acoustic_regions.common.text import escape_control_characters

VERBS = {
    "label": "label recordings with acoustic regions and events",
    "report": "write an HTML report on each recording",
    "footsteps": "detect footsteps in recordings",
    "speech": "detect speech in recordings",
    "evaluate": "score labels against a truth file",
    "regions": "list, name, merge, forget or review a saved model's regions",
    "mask": "export a map and a speed policy as a Nav2 speed mask",
    "devices": "list the microphones",
    "train-vocabulary": "train a vocabulary on your own audio",
    "train-footsteps": "train or adapt the footstep model",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `acoustic-regions`. Return 0, 1 on an error, or 130 on SIGINT. SIGTERM exits with 143."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # No stage gains from BLAS threads, and starting them slows every short run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_streams()
    try:
        with _exit_on_sigterm():
            args = _build_parser(arguments[0] if arguments else "").parse_args(arguments)
            return int(args.run(args))
    except AcousticRegionsError as error:
        print_error(str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


class _ArgumentParser(argparse.ArgumentParser):
    """Applies the rules of `cli.terminal` to usage errors, `--help` and `--version`."""

    def error(self, message: str) -> NoReturn:
        super().error(escape_control_characters(message))

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        write_stdout("")  # flushes what argparse printed
        super().exit(status, message)


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Raise `SystemExit` on SIGTERM, so that workers and temporary files are cleaned up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _build_parser(selected_verb: str) -> argparse.ArgumentParser:
    """Import only `selected_verb`: importing every verb takes longer than a short job."""
    parser = _ArgumentParser(prog="acoustic-regions", description="Tell where a robot is by ear.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for verb, summary in VERBS.items():
        subparser = subparsers.add_parser(verb, help=summary, allow_abbrev=False)
        if verb == selected_verb:
            module = _import_without_gc(f"acoustic_regions.cli.{verb.replace('-', '_')}")
            subparser.description = module.__doc__
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def _import_without_gc(name: str) -> ModuleType:
    """Import module `name` and exclude its permanent objects from garbage collection."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
