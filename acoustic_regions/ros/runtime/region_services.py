"""The services and run-time parameters that edit a running region model."""

from collections.abc import Callable

from std_srvs.srv import SetBool, Trigger

from acoustic_regions.common.errors import ModelError, OutputError
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.region_state import RegionState
from acoustic_regions.srv import ForgetRegion, MergeRegions, NameRegion, StartRegion


class RegionServices:
    """Applies requests to `state`. `get_current_region` returns the latest published region."""

    def __init__(
        self, context: NodeContext, state: RegionState, get_current_region: Callable[[], int]
    ) -> None:
        self._context, self._state, self._model = context, state, state.model
        self._get_current_region = get_current_region
        context.create_service(NameRegion, "name_region", self._name_region)
        context.create_service(StartRegion, "start_region", self._start_region)
        context.create_service(MergeRegions, "merge_regions", self._merge_regions)
        context.create_service(ForgetRegion, "forget_region", self._forget_region)
        context.create_service(Trigger, "review_regions", self._review_regions)
        context.create_service(Trigger, "accept_change", self._accept_change)
        context.create_service(SetBool, "freeze_learning", self._freeze_learning)
        context.create_service(Trigger, "save_model", self._save_model)
        context.register_parameter_handler("frozen", self._set_frozen_parameter)
        context.register_parameter_handler("event_threshold", self._set_event_threshold)

    def _name_region(self, request: NameRegion.Request) -> str:
        region = self._get_current_region() if request.region == UNKNOWN else request.region
        if region == UNKNOWN:
            raise ModelError("region must be an id while the robot's region is unknown, got -1")
        catalog = self._model.catalog
        catalog.set_name(region, request.name)
        return self._state.commit_edit(
            f"region {catalog.resolve_id(region)} is named {catalog.get_name(region)!r}"
        )

    def _start_region(self, request: StartRegion.Request) -> dict[str, object]:
        region = self._model.start_region(request.name)
        description = f"the robot is in region {region} ({self._model.catalog.get_name(region)!r})"
        return {"message": self._state.commit_edit(description), "region": region}

    def _merge_regions(self, request: MergeRegions.Request) -> str:
        merge = self._model.merge_regions(request.absorbed, request.survivor)
        return self._state.commit_edit(
            f"region {merge.absorbed} is now part of region {merge.survivor}"
        )

    def _forget_region(self, request: ForgetRegion.Request) -> str:
        name = self._model.catalog.get_name(request.region)
        self._model.forget_region(request.region)
        suffix = f", and with it the name {name!r}" if name else ""
        return self._state.commit_edit(f"region {request.region} is forgotten{suffix}")

    def _review_regions(self, _: Trigger.Request) -> str:
        catalog = self._model.catalog
        catalog.review_all()
        return self._state.commit_edit(f"all {len(catalog.regions)} regions are reviewed")

    def _accept_change(self, _: Trigger.Request) -> str:
        region = self._model.accept_change()
        return self._state.commit_edit(f"the current sound is now normal for region {region}")

    def _freeze_learning(self, request: SetBool.Request) -> str:
        self._context.report_parameter("frozen", request.data)
        self._state.set_frozen(request.data)
        return "frozen" if request.data else "learning"

    def _save_model(self, _: Trigger.Request) -> str:
        self._state.autosaver.save()
        return f"saved in {self._context.model_path}"

    def _set_frozen_parameter(self, frozen: bool) -> None:
        try:
            self._state.set_frozen(frozen)
        except OutputError as error:  # the value applies, so the parameter must not be rejected
            self._context.log_warning(f"frozen: {error}")

    def _set_event_threshold(self, threshold: float) -> None:
        self._model.event_threshold = threshold
