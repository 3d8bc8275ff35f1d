"""A running region model, with its saved copy and its published catalog."""

from acoustic_regions.common.errors import OutputError
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.labels import Update
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.ros.runtime.autosaver import Autosaver
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.transport.region_topics import CatalogPublisher
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import Document

# A new region has too few words to be recognised after a restart, so the model is saved again
# this many documents after a birth.
_SAVE_AGES = (15, 60)


class RegionState:
    """Saves each id and name before it is published, so that a crash cannot revert it."""

    def __init__(self, context: NodeContext, directory: ModelDirectory) -> None:
        self._context = context
        self.model = model = directory.load_regions(context.get_settings(RegionSettings))
        self.autosaver = Autosaver(
            context, lambda: directory.save_regions(model.vocabulary, model.create_snapshot())
        )
        self._frozen_flag = context.create_persistent_flag("frozen")
        if self._frozen_flag.enabled:
            model.frozen = True
            context.report_parameter("frozen", True)
        self._documents_since_birth = max(_SAVE_AGES)
        self._region_ids = set(model.catalog.regions)
        """As of the previous step, so that a region from `start_region` also counts as a birth."""
        self._publisher = CatalogPublisher(context)
        self._publish_catalog()

    def step(self, document: Document, position: Position | None, replayed: bool) -> Update:
        """Call `RegionModel.step`, and then save and publish any change of the catalog."""
        model, catalog, autosaver = self.model, self.model.catalog, self.autosaver
        if replayed:
            autosaver.begin_replay()
        update = model.step(document, position)
        previous_ids, self._region_ids = self._region_ids, set(catalog.regions)
        has_birth = not previous_ids.issuperset(catalog.regions)
        self._documents_since_birth = 0 if has_birth else self._documents_since_birth + 1
        autosaver.changed |= not model.frozen and len(document.words) > 0
        if previous_ids != catalog.regions.keys() or self._documents_since_birth in _SAVE_AGES:
            autosaver.save_changes()
        self._publish_catalog()
        return update

    def end_stream(self) -> Update:
        """Call `RegionModel.settle_all`, and publish any change of the catalog."""
        update = self.model.settle_all()
        self._publish_catalog()
        return update

    def commit_edit(self, description: str) -> str:
        """Save and publish an edit of the model, and return `description` with its scope."""
        try:
            if not self.autosaver.saving:
                return f"{description}, for this replay only"
            self.autosaver.save()
            return description
        except OutputError as error:
            raise OutputError(f"{description}, but that is not saved: {error}") from error
        finally:
            self._publish_catalog()

    def set_frozen(self, frozen: bool) -> None:
        """Set `frozen`. If it cannot be stored, it still applies and `OutputError` is raised."""
        self.model.frozen = frozen
        self._publish_catalog()
        self._frozen_flag.set_enabled(frozen)

    def _publish_catalog(self) -> None:
        self._publisher.publish_changes(self.model.catalog, self.model.frozen)
