"""One offline run of a model: lock it, load it, label recordings in order, and save it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.recording import Item
from acoustic_regions.common.errors import InputError, SettingsError
from acoustic_regions.common.transform import Transform
from acoustic_regions.regions.catalog import Catalog, validate_name
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.labels import SeedSpan, Update
from acoustic_regions.regions.merge_history import MergeHistory
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.settings.navigation import MapSettings
from acoustic_regions.settings.regions import RegionSettings

if TYPE_CHECKING:
    from acoustic_regions.navigation.mapping.offline_mapper import OfflineMapper


class LabellingSession:
    """A context manager that holds the lock of `save_model`. Nothing is written until `save`.

    `model` is the directory to load, and `seed_spans` name regions of the first recording.
    `mapper` exists if the model is to be saved or `keep_path` is set.
    """

    def __init__(
        self,
        settings: RegionSettings | None = None,
        map_settings: MapSettings | None = None,
        *,
        model: Path | str | None = None,
        save_model: Path | str | None = None,
        seed_spans: Sequence[SeedSpan] = (),
        keep_path: bool = False,
    ) -> None:
        settings, map_settings = settings or RegionSettings(), map_settings or MapSettings()
        if settings.frozen and not model:
            raise SettingsError("frozen needs --model: an empty model recognises no region")
        if settings.frozen and seed_spans:
            raise SettingsError("frozen excludes --seed-labels: a frozen model starts no region")
        source = ModelDirectory(Path(model)).require_model() if model else None
        self._target = ModelDirectory(Path(save_model)) if save_model else None
        self._seed_spans = seed_spans
        self.merges = MergeHistory()
        self.warnings: list[str] = []
        """For the latest recording. Complete once its updates have been consumed."""
        self.mapper: OfflineMapper | None = None
        with ExitStack() as stack:
            if self._target:
                stack.enter_context(self._target.acquire_lock())
                self._target.require_replaceable(source)
            self._labeller = Labeller(settings, source, map_settings, seed_spans)
            if self._target or keep_path:
                from acoustic_regions.navigation.mapping import offline_mapper

                map_path = source.map_path if source else None
                self.mapper = offline_mapper.OfflineMapper(
                    map_settings, self.catalog, map_path, keep_path
                )
            self._lock = stack.pop_all()

    def __enter__(self) -> "LabellingSession":
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    @property
    def catalog(self) -> Catalog:
        """The ids and names of the model's regions."""
        return self._labeller.model.catalog

    def get_names(self) -> dict[int, str]:
        """Return the names of the model's named regions, by id."""
        return {each.id: each.name for each in self.catalog.regions.values() if each.name}

    def label(self, items: Iterable[Item]) -> Iterator[Update]:
        """Yield the updates for one recording. After an `InputError`, the next can still follow."""
        seed_spans, self._seed_spans = self._seed_spans, ()
        end = 0
        if self.mapper:
            self.mapper.start_recording()
            items = _forward_transforms(items, self.mapper)
        try:
            for update in self._labeller.label(items):
                self.merges.add_merges(update.merges)
                if self.mapper:
                    self.mapper.push_update(update)
                end = update.live[-1].end if update.live else end
                yield update
        except InputError:
            self.merges.add_merges(self._labeller.model.settle_all().merges)
            raise
        if self.mapper:
            self.mapper.finish()
        self.warnings = [*self._labeller.warnings, *_check_seed_coverage(seed_spans, end)]

    def save(self) -> None:
        """Write the model and its map to `save_model`, if that was given."""
        if self._target and self.mapper:
            self._labeller.save(self._target)
            # A stored map in `odom` is not continued, and an input with no poses must not erase it.
            if len(self.mapper.map) or not self._target.map_path.exists():
                self.mapper.map.save(self._target.map_path)


def build_seed_spans(spans: Iterable[tuple[float, float, str]]) -> list[SeedSpan]:
    """Convert (start seconds, end seconds, name) tuples, which must not overlap, to samples."""
    seed_spans = []
    for start, end, name in sorted(spans):
        if not (isfinite(start * RATE) and isfinite(end * RATE) and start < end and name.strip()):
            raise InputError(
                f"a seed label needs finite times with start < end and a name, "
                f"got {(start, end, name)}"
            )
        seed_spans.append(SeedSpan(round(start * RATE), round(end * RATE), validate_name(name)))
    for previous, span in pairwise(seed_spans):
        if span.start < previous.end:
            raise InputError(
                f"seed label {span.name!r} starts at {span.start / RATE:g} s, before "
                f"{previous.name!r} ends at {previous.end / RATE:g} s"
            )
    return seed_spans


def _forward_transforms(items: Iterable[Item], mapper: "OfflineMapper") -> Iterator[Item]:
    for item in items:
        if isinstance(item, Transform):
            mapper.push_transform(item)
        yield item


def _check_seed_coverage(seed_spans: Sequence[SeedSpan], end: int) -> list[str]:
    """Return a warning for each name with no span before sample `end`. Raise if none has one."""
    covered = {span.name for span in seed_spans if span.start < end and span.end > 0}
    extent = f"between 0 and {end / RATE:g} s"
    if seed_spans and not covered:
        raise SettingsError(
            f"--seed-labels has no span {extent}: times must be seconds from the recording's start"
        )
    names = dict.fromkeys(span.name for span in seed_spans if span.name not in covered)
    return [f"seed label {name!r} has no span {extent}, so it names no region" for name in names]
