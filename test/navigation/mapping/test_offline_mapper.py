import numpy as np
import pytest

from acoustic_regions.common.status import Status
from acoustic_regions.common.transform import Transform
from acoustic_regions.navigation.mapping.offline_mapper import OfflineMapper
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labels import Label, Settled, Update
from acoustic_regions.settings.navigation import MapSettings

SECOND = 10**9
# Longer than the pose buffer's history.
SETTLING_SECONDS = 700


def map_drive(pose_lead_seconds):
    """Drive at 1 m/s for 800 s. Live labels are region 2, and settled labels 0 and then 1."""
    catalog = Catalog()
    for _ in range(3):
        catalog.add_region()
    mapper = OfflineMapper(MapSettings(), catalog, keep_path=True)
    for now in range(-5, 800 + SETTLING_SECONDS):
        pose_seconds = now + pose_lead_seconds
        mapper.push_transform(
            Transform(pose_seconds * SECOND, "map", "base_link", (pose_seconds, 0, 0))
        )
        start = now - SETTLING_SECONDS
        live = (Label(now, now + 1, now * SECOND, Status.OK, 2),) if 0 <= now < 800 else ()
        settled = (Settled(start, start + 1, start // 400, 1.0),) if start >= 0 else ()
        mapper.push_update(Update(live, settled))
    return mapper, catalog


@pytest.mark.parametrize("pose_lead_seconds", [-3, 0, 3])
def test_settled_labels_are_mapped_at_the_position_of_their_audio(pose_lead_seconds):
    mapper, _ = map_drive(pose_lead_seconds)
    mapper.finish()
    assert [(each.start, each.x) for each in mapper.path] == [(x, x) for x in range(800)]
    cells = mapper.map.get_cells()
    assert np.array_equal(cells.region, cells.x > 399.5)


def test_late_merge_applies_to_the_map():
    mapper, catalog = map_drive(0)
    mapper.push_update(Update(merges=(catalog.merge_regions(0, 1), catalog.merge_regions(1, 2))))
    mapper.finish()
    assert set(mapper.map.get_cells().region) == {2}


def test_recording_without_poses_has_no_map():
    mapper = OfflineMapper(MapSettings(), Catalog(), keep_path=True)
    mapper.push_update(Update((Label(0, 1, 0, Status.OK, 0),), (Settled(0, 1, 0, 1.0),)))
    mapper.finish()
    assert (mapper.map.frame, len(mapper.map), mapper.path) == ("", 0, [])


@pytest.mark.parametrize(("frame", "is_kept"), [("map", True), ("odom", False)])
def test_next_recording_keeps_only_an_anchored_map_and_no_pose(frame, is_kept):
    catalog = Catalog()
    catalog.add_region()
    mapper = OfflineMapper(MapSettings(), catalog, keep_path=True)
    update = Update((Label(0, 1, 0, Status.OK, 0),), (Settled(0, 1, 0, 1.0),))
    mapper.push_transform(Transform(0, frame, "base_link", (0, 0, 0)))
    mapper.push_update(update)
    assert len(mapper.path) == 1
    mapper.start_recording()
    mapper.push_update(update)
    assert (len(mapper.map) > 0, mapper.path) == (is_kept, [])
