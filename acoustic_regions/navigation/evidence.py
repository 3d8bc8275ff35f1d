"""The test that a label must pass to lift a speed limit or to replace a named region's cells."""

from acoustic_regions.regions.catalog import Catalog

MIN_CONFIDENCE = 0.9


def list_reviewed_regions(catalog: Catalog) -> set[int]:
    """Return the ids of the regions that are named or reviewed."""
    return {region.id for region in catalog.regions.values() if region.reviewed or region.name}
