"""Write CSV files atomically, with text escaped for spreadsheets."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.storage import write_atomically
from acoustic_regions.common.text import escape_control_characters


@contextmanager
def open_csv_writer(
    path: Path, columns: Sequence[str]
) -> Iterator[Callable[[Sequence[object]], object]]:
    """Yield a function that writes one row. Pass user-supplied text through `escape_text` first."""
    with write_atomically(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        write_row = csv.writer(file, lineterminator="\n").writerow
        write_row(columns)
        yield write_row


def escape_text(text: str) -> str:
    """Escape the control characters of `text`, and prefix a formula with an apostrophe."""
    text = escape_control_characters(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def format_seconds(sample_index: int) -> str:
    """Format `sample_index` as seconds from the start of the input."""
    return f"{sample_index / RATE:.3f}"


def format_stamp(stamp_ns: int) -> str:
    """Format `stamp_ns` as seconds with nine decimals."""
    return "{}.{:09}".format(*divmod(stamp_ns, 1_000_000_000))
