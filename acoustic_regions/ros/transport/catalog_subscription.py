"""Rebuild a `Catalog` from the two latched topics that describe it."""

from collections.abc import Callable

from acoustic_regions.msg import RegionCatalog, RegionReview
from acoustic_regions.regions.catalog import Catalog, Region
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface


class CatalogSubscription:
    """Calls `callback` with a new `Catalog` after each message, from the first `RegionCatalog`."""

    def __init__(self, context: NodeInterface, callback: Callable[[Catalog], None]) -> None:
        self._callback = callback
        self._catalog: RegionCatalog | None = None
        self._review = RegionReview()
        context.create_subscription(
            RegionReview, "acoustic_region_review", self._on_review, qos.LATCHED
        )
        context.create_subscription(
            RegionCatalog, "acoustic_region_catalog", self._on_catalog, qos.LATCHED
        )

    def _on_review(self, message: RegionReview) -> None:
        self._review = message
        if self._catalog is not None:
            self._on_catalog(self._catalog)

    def _on_catalog(self, message: RegionCatalog) -> None:
        self._catalog = message
        is_same_model = self._review.model_uuid == message.model_uuid
        reviewed = set(self._review.reviewed) if is_same_model else set()
        catalog = Catalog()
        catalog.uuid = message.model_uuid
        catalog.regions = {
            each.id: Region(
                each.id, each.name, absorbed=list(each.absorbed), reviewed=each.id in reviewed
            )
            for each in message.regions
        }
        self._callback(catalog)
