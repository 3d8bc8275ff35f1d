"""Read ground truth: a CSV of `start,end,label`, or an Audacity label track."""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from acoustic_regions.common.errors import InputError
from acoustic_regions.evaluation.sheet import Row, read_rows

MAX_SPANS = 100_000
# Spans that were selected with a mouse overlap slightly. The later one is trimmed.
_MAX_OVERLAP_SECONDS = 1.0


@dataclass(frozen=True)
class Span:
    """An interval in one region, in seconds from the start of the recording."""

    start: float
    end: float
    label: str


def read_truth(path: Path) -> list[Span]:
    """Return disjoint spans in time order. They need not cover the recording.

    Labels that differ only in case, whitespace or a final full stop take the first spelling.
    Adjacent spans of one label are joined, and Audacity's point labels are skipped.
    """
    spellings: dict[str, str] = {}
    parsed_rows: list[tuple[Span, Row]] = []
    for row in read_rows(path, ("start", "end", "label"), header_optional=True):
        if span := _parse_span(row):
            key = " ".join(unicodedata.normalize("NFKC", span.label).casefold().split())
            label = spellings.setdefault(key.rstrip(". "), span.label)
            parsed_rows.append((replace(span, label=label), row))
        if len(parsed_rows) > MAX_SPANS:
            raise InputError(f"{path}: more than the limit of {MAX_SPANS:,} spans")
    if not parsed_rows:
        raise InputError(f"{path}: no span with an end after its start (point labels have none)")
    return _join_spans(parsed_rows)


def _parse_span(row: Row) -> Span | None:
    if row.cells["start"] == "\\":  # the frequency range of the preceding Audacity label
        return None
    start, end = row.parse_number("start"), row.parse_number("end")
    if start == end:
        return None
    if end < start:
        raise row.build_error(f"ends at {end:g} s, before it starts at {start:g} s")
    if not row.cells["label"]:
        raise row.build_error("has no label")
    label = re.sub(r"\s+", " ", row.cells["label"], flags=re.ASCII)
    return Span(start, end, unicodedata.normalize("NFC", label))


def _join_spans(parsed_rows: list[tuple[Span, Row]]) -> list[Span]:
    spans: list[Span] = []
    for span, row in sorted(parsed_rows, key=lambda pair: (pair[0].start, pair[0].end)):
        previous = spans[-1] if spans else None
        if previous is None or span.start > previous.end:
            spans.append(span)
        elif span.label == previous.label:
            spans[-1] = replace(previous, end=max(previous.end, span.end))
        elif previous.end - span.start <= _MAX_OVERLAP_SECONDS and span.end > previous.end:
            spans.append(replace(span, start=previous.end))
        else:
            raise row.build_error(
                f"{span.label!r} starts at {span.start:g} s, inside {previous.label!r}, which "
                f"ends at {previous.end:g} s: spans of different labels must not overlap"
            )
    return spans
