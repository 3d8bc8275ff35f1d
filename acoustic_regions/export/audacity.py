"""Write the visits as a label track, for Audacity's File > Import > Labels."""

import csv
from pathlib import Path

from acoustic_regions.common.errors import OutputError
from acoustic_regions.common.storage import write_atomically
from acoustic_regions.export.tables import escape_text, format_seconds
from acoustic_regions.export.text_files import NameLookup
from acoustic_regions.export.timeline import Timeline


def write_label_track(path: Path, timeline: Timeline, get_name: NameLookup) -> None:
    """Write a line of tab-separated start, end and title for each visit."""
    with write_atomically(path) as partial, partial.open("w", encoding="utf-8") as file:
        for visit in timeline.list_visits():
            title = _format_title(get_name(visit.region), visit.region)
            file.write(f"{format_seconds(visit.start)}\t{format_seconds(visit.end)}\t{title}\n")


def require_unedited_track(path: Path, visits_path: Path) -> None:
    """Raise `OutputError` if the track at `path` differs from the visits written with it."""
    try:
        if not path.exists():
            return
        lines = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
        with visits_path.open(newline="", encoding="utf-8") as file:
            expected = [
                [row["start"], row["end"], _format_title(row["name"], int(row["region"]))]
                for row in csv.DictReader(file)
            ]
        if [[start, end, escape_text(title)] for start, end, title in lines] == expected:
            return
    except (OSError, ValueError, LookupError, TypeError, csv.Error):
        pass  # a track that cannot be verified is treated as edited
    raise OutputError(
        f"{path}: does not match {visits_path.name}, so it may hold edits that would be lost: "
        "move or delete it, or choose another directory"
    )


def _format_title(name: str, region: int) -> str:
    return name or f"region {region}"
