"""Rosbag2's sqlite3 storage."""

import shutil
import sqlite3
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from itertools import islice, repeat
from pathlib import Path

from acoustic_regions.audio.bags.sqlite_recovery import Row, recover_rows
from acoustic_regions.audio.bags.storage import (
    CorruptionError,
    MessageBatch,
    Topic,
    compute_duration_seconds,
    pack_messages,
)

_LOG_SUFFIXES = ("-wal", "-journal")
# A damaged schema also causes the last two.
_READ_ERRORS = (sqlite3.Error, UnicodeDecodeError, MemoryError)
_ROWS_PER_BATCH = 256


class SqliteStorage:
    """A `.db3` file, which is never written to or locked."""

    def __init__(self, path: Path, create_temporary_directory: Callable[[], Path]) -> None:
        self.seconds = 0.0
        try:
            self._path = _apply_logs(path, create_temporary_directory)
            with closing(self._open_database()) as database:
                self._topics = _read_topics(database)
                with suppress(*_READ_ERRORS, TypeError):
                    query = "SELECT timestamp FROM messages ORDER BY id {} LIMIT 1"
                    (first_ns,) = database.execute(query.format("ASC")).fetchone()
                    (last_ns,) = database.execute(query.format("DESC")).fetchone()
                    self.seconds = compute_duration_seconds(first_ns, last_ns)
        except _READ_ERRORS as error:
            raise CorruptionError(f"not a readable bag ({error})") from error
        self.topics = list(self._topics.values())

    def read_batches(self, topic_names: Sequence[str]) -> Generator[MessageBatch, None, None]:
        """See `Storage.read_batches`."""
        topic_indices = {
            topic_id: topic_names.index(topic.name)
            for topic_id, topic in self._topics.items()
            if topic.name in topic_names
        }
        errors: list[Exception] = []
        with closing(self._read_rows(list(topic_indices), errors)) as rows:
            while batch := list(islice(rows, _ROWS_PER_BATCH)):
                _, topic_ids, times_ns, messages = zip(*batch, strict=True)
                indices = list(map(topic_indices.get, topic_ids, repeat(0)))
                yield pack_messages(indices, times_ns, messages)
        if errors:
            raise CorruptionError(f"cut off or damaged ({errors[0]})")

    def _read_rows(
        self, topic_ids: list[int], errors: list[Exception]
    ) -> Generator[Row, None, None]:
        """Yield the rows of `topic_ids`. On damage, append to `errors` and recover the rest."""
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({', '.join('?' * len(topic_ids))}) "
            "AND typeof(timestamp) = 'integer' AND typeof(data) = 'blob' ORDER BY id"
        )
        row: Row = 0, 0, 0, b""
        try:
            with closing(self._open_database()) as database:
                (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
                if self._path.stat().st_size % page_bytes:  # SQLite would pad it with zeros
                    raise sqlite3.DatabaseError("its last page is incomplete")
                for row in database.execute(query, topic_ids):
                    yield row
        except _READ_ERRORS as error:
            errors.append(error)
            yield from recover_rows(self._path, topic_ids, row[0] or 0)

    def _open_database(self) -> sqlite3.Connection:
        uri = f"{self._path.absolute().as_uri()}?mode=ro&immutable=1"
        database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        # Despite its name, this pragma lets SQLite open a file that is shorter than declared.
        database.execute("PRAGMA writable_schema = ON")
        return database


def _apply_logs(path: Path, create_temporary_directory: Callable[[], Path]) -> Path:
    """Return `path`, or a copy that includes the messages that a crash left in its log files."""
    logs = [Path(f"{path}{suffix}") for suffix in _LOG_SUFFIXES]
    logs = [log for log in logs if log.is_file() and log.stat().st_size]
    if not logs:
        return path
    directory = create_temporary_directory()
    for file in (path, *logs):
        shutil.copyfile(file, directory / file.name)
    with closing(sqlite3.connect(directory / path.name)) as database, suppress(*_READ_ERRORS):
        database.execute("PRAGMA journal_mode = DELETE")
    return directory / path.name


def _read_topics(database: sqlite3.Connection) -> dict[int, Topic]:
    definitions = {}
    with suppress(sqlite3.DatabaseError):  # the table was added in Iron
        definitions = dict(
            database.execute(
                "SELECT topic_type, encoded_message_definition FROM message_definitions "
                "WHERE encoding = 'ros2msg'"
            )
        )
    rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
    return {
        topic_id: Topic(
            str(name), str(type_name), str(definitions.get(type_name, "")), str(serialization)
        )
        for topic_id, name, type_name, serialization in rows
    }
