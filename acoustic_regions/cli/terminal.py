"""Write to stdout and stderr. Every verb prints through this module."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from acoustic_regions.common.errors import OutputError
from acoustic_regions.common.text import escape_control_characters


def configure_streams() -> None:
    """Replace a closed stream with the null device, and escape what stdout cannot encode."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_line(line: str) -> None:
    """Print `line` to stdout with its control characters escaped."""
    write_stdout(escape_control_characters(line) + "\n")


def print_warning(message: str) -> None:
    """Print `warning: <message>` to stderr, on one line."""
    _print_diagnostic(f"warning: {message}")


def print_error(message: str) -> None:
    """Print `error: <message>` to stderr, on one line."""
    _print_diagnostic(f"error: {message}")


def write_stdout(text: str) -> None:
    """Write `text` unescaped and flush it. Raises `OutputError` if the write fails.

    A closed pipe is not an error: later output is discarded, and output files are still written.
    """
    try:
        _write_stream(sys.stdout, text)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise OutputError(f"standard output: cannot be written: {error.strerror}") from error


def _print_diagnostic(line: str) -> None:
    with suppress(OSError):
        _write_stream(sys.stderr, escape_control_characters(line) + "\n")


def _write_stream(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # The text stays in the buffer, and the interpreter's flush at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
