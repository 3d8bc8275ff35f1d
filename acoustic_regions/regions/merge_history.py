"""Map the region ids of past results to the ids that they have after later merges."""

from collections.abc import Iterable

from acoustic_regions.regions.labels import Merge


class MergeHistory:
    """The merges of an offline run. Unlike the catalog, it still resolves evicted regions."""

    def __init__(self) -> None:
        self._survivors: dict[int, int] = {}

    def add_merges(self, merges: Iterable[Merge]) -> None:
        """Record `merges`, such as those of one `Update`."""
        self._survivors.update((merge.absorbed, merge.survivor) for merge in merges)

    def resolve_id(self, region: int) -> int:
        """Return the final survivor of `region`, or `region` if it was never absorbed."""
        while region in self._survivors:
            region = self._survivors[region]
        return region
