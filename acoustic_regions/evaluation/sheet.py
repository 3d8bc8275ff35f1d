"""Read a table as spreadsheets and Audacity save it: with any separator, and a title or none."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from acoustic_regions.common.errors import InputError

MAX_BYTES = 64 << 20
_SEPARATORS = "\t;|,"
_MAX_TITLE_LINES = 50
_CLOCK_TIME = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:\.\d+)?)")
_THOUSANDS_OR_DECIMAL_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Row:
    """The requested cells of one line, by column name."""

    path: Path
    line_number: int
    cells: dict[str, str]
    separator: str

    def build_error(self, cause: str) -> InputError:
        """Return an error that names the file, the line and `cause`."""
        return InputError(f"{self.path}: line {self.line_number}: {cause}")

    def parse_number(self, column: str) -> float:
        """Parse `column` as a finite number with a decimal point or comma, or as [h:]m:ss."""
        cell = self.cells[column]
        text = cell.replace(",", ".")
        # Spreadsheets separate with semicolons only where the comma is the decimal mark.
        if self.separator != ";" and _THOUSANDS_OR_DECIMAL_COMMA.fullmatch(cell):
            raise self.build_error(
                f"{column} {cell!r} is ambiguous: write {cell.replace(',', '')} or {text}"
            )
        if match := _CLOCK_TIME.fullmatch(text):
            hours, minutes, seconds = map(float, match.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
        with suppress(ValueError):
            if math.isfinite(value := float(text)):
                return value
        raise self.build_error(
            f"{column} must be a number with no unit or thousands separator, got {cell[:40]!r}"
        )


@dataclass(frozen=True)
class _Layout:
    separator: str
    first_row_index: int
    column_indices: list[int]
    column_count: int
    has_quoting: bool = True


def read_rows(
    path: Path, columns: Sequence[str], *, header_optional: bool = False
) -> Iterator[Row]:
    """Yield the non-empty rows below the header that holds `columns`, in any order and case.

    With `header_optional`, a table with no header has exactly `columns`, in that order.
    """
    text = _read_text(path)
    top_lines = list(itertools.islice(io.StringIO(text), _MAX_TITLE_LINES))
    try:
        layout = _find_header(top_lines, columns)
        if layout is None and header_optional:
            layout = _find_first_row(top_lines, len(columns))
        if layout is None:
            cause = f"no header row with the columns {', '.join(columns)}"
            if header_optional:
                cause += ", and the first row does not start with a number"
            raise InputError(f"{path}: {cause}")
        yield from _parse_rows(path, text, columns, layout)
    except csv.Error as error:
        raise InputError(f"{path}: not a table: {error}") from error


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text, since it holds NUL bytes: save it as CSV UTF-8")
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    return text


def _find_header(lines: list[str], columns: Sequence[str]) -> _Layout | None:
    for (index, line), separator in itertools.product(enumerate(lines), _SEPARATORS):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        names = ["_".join(cell.lower().split()) for cell in cells]
        if all(names.count(column) == 1 for column in columns):
            return _Layout(separator, index + 1, list(map(names.index, columns)), len(names))
    return None


def _find_first_row(lines: list[str], column_count: int) -> _Layout | None:
    """Find the first line with `column_count` cells. It must start with a number."""
    for (index, line), separator in itertools.product(enumerate(lines), _SEPARATORS):
        if line.count(separator) >= column_count - 1 and line.strip(separator + " \n"):
            if not re.match(r'\s*"?-?\d', line):
                return None
            # Audacity separates with tabs, and writes the quotes in a label unescaped.
            has_quoting = separator != "\t" or line.startswith('"')
            return _Layout(separator, index, [*range(column_count)], column_count, has_quoting)
    return None


def _parse_rows(path: Path, text: str, columns: Sequence[str], layout: _Layout) -> Iterator[Row]:
    reader = csv.reader(
        itertools.islice(io.StringIO(text), layout.first_row_index, None),
        delimiter=layout.separator,
        quoting=csv.QUOTE_MINIMAL if layout.has_quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    for line in reader:
        cells = [cell.strip() for cell in line] + [""] * (layout.column_count - len(line))
        values = dict(zip(columns, (cells[i] for i in layout.column_indices), strict=True))
        row = Row(path, layout.first_row_index + reader.line_num, values, layout.separator)
        if any(cells[layout.column_count :]):
            raise row.build_error(
                f"more than {layout.column_count} cells: quote a value that holds "
                f"{layout.separator!r}"
            )
        if any(values.values()):
            yield row
