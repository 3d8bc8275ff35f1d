import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.mapping.region_map import MAX_CELL_COUNT, RegionMap
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.settings.navigation import MapSettings

SETTINGS = MapSettings()


@pytest.fixture
def catalog():
    catalog = Catalog()
    for _ in range(3):
        catalog.add_region()
    return catalog


def map_three_rooms(catalog, frame="map"):
    """Map three rooms of 5 m along the x axis."""
    region_map = RegionMap(SETTINGS, catalog.uuid)
    for x in np.arange(0.25, 15, 0.5):
        region_map.add_label(Position(frame, x, 0.0), int(x // 5), 0.9)
    return region_map


def get_region(region_map, x, y=0.1):
    cells = region_map.get_cells()
    is_inside = np.maximum(abs(cells.x - x), abs(cells.y - y)) <= cells.cell_metres / 2
    return int(cells.region[is_inside][0]) if is_inside.any() else None


def test_cells_take_the_region_of_the_nearest_labels(catalog):
    region_map = map_three_rooms(catalog)
    cells = region_map.get_cells()
    assert np.array_equal(cells.region, np.clip(cells.x // 5, 0, 2))
    assert get_region(region_map, 7.1, y=1.6) is None


def test_one_wrong_label_changes_no_cell_but_ten_do(catalog):
    region_map, position = RegionMap(SETTINGS, catalog.uuid), Position("map", 0.2, 0.2)
    for _ in range(5000):
        region_map.add_label(position, 0, 1.0)
    region_map.add_label(position, 1, 1.0)
    assert set(region_map.get_cells().region) == {0}
    for _ in range(10):
        region_map.add_label(position, 1, 1.0)
    assert get_region(region_map, 0.2) == 1


@pytest.mark.parametrize(
    ("x", "region", "confidence"), [(0, -1, 1.0), (0, 0, 0.0), (0, 0, math.nan), (1e300, 0, 1.0)]
)
def test_invalid_label_or_position_maps_nothing(x, region, confidence):
    region_map = RegionMap(SETTINGS, "")
    region_map.add_label(Position("map", x, 0), region, confidence)
    assert len(region_map) == 0


@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_zero_radius_maps_the_cell_of_the_position(x, y):
    region_map = RegionMap(MapSettings(radius_metres=0), "")
    region_map.add_label(Position("map", x, y), 4, 1.0)
    assert get_region(region_map, x, y) == 4


def test_merges_and_removals_apply_to_the_cells(catalog):
    region_map = map_three_rooms(catalog)
    catalog.merge_regions(2, 0)
    catalog.remove_region(1)
    region_map.apply_catalog(catalog)
    assert [get_region(region_map, x) for x in (2.1, 7.1, 12.1)] == [0, None, 0]


def add_pass(region_map, region, confidence, label_count=30):
    """Give every position in the three rooms `label_count` labels of `region`."""
    for x in np.arange(0.25, 15, 0.5).repeat(label_count):
        region_map.add_label(Position("map", x, 0.0), region, confidence)


def count_ward_cells(region_map):
    return np.sum(region_map.get_cells().region == 1)


@pytest.mark.parametrize(("is_reviewed", "confidence"), [(False, 1.0), (True, 0.89)])
def test_unsure_labels_never_replace_a_named_region(catalog, is_reviewed, confidence):
    region_map = map_three_rooms(catalog)
    expected_count = count_ward_cells(region_map)
    catalog.set_name(1, "ward")
    catalog[2].reviewed = is_reviewed
    region_map.apply_catalog(catalog)
    for _ in range(3):
        region_map.start_survey()
        add_pass(region_map, 2, confidence)
    assert count_ward_cells(region_map) == expected_count
    assert get_region(region_map, 2.1) == 2


def test_confident_labels_need_two_surveys_to_replace_a_named_region(catalog, tmp_path):
    path, region_map = tmp_path / "map.npz", map_three_rooms(catalog)
    initial_count = count_ward_cells(region_map)
    catalog.set_name(1, "ward")
    catalog.set_name(2, "hall")
    for expected_count in (initial_count, 0):
        region_map.save(path)
        region_map = RegionMap.load_or_create(path, SETTINGS, catalog)
        add_pass(region_map, 2, 1.0)
        assert count_ward_cells(region_map) == expected_count


def test_full_map_evicts_the_least_recently_updated_unnamed_cells(catalog):
    catalog.set_name(1, "ward")
    region_map = RegionMap.load_or_create(None, MapSettings(cell_metres=0.1), catalog)
    region_map.add_label(Position("map", -10, 0), 1, 1.0)
    for x in range(10, 1000, 2):
        region_map.add_label(Position("map", 0, 0), 0, 1.0)
        region_map.add_label(Position("map", x, 0), 2, 1.0)
    assert 0.98 * MAX_CELL_COUNT < len(region_map) <= MAX_CELL_COUNT
    expected = {-10.02: 1, 0.02: 0, 20.02: None, 998.02: 2}
    assert {x: get_region(region_map, x, 0.02) for x in expected} == expected


def test_map_frame_replaces_odom_and_odom_never_replaces_it(catalog):
    region_map = map_three_rooms(catalog, "odom")
    region_map.add_label(Position("map", 50, 0), 0, 1.0)
    region_map.add_label(Position("odom", 2, 0), 1, 1.0)
    assert (region_map.frame, get_region(region_map, 2.1), get_region(region_map, 50.1)) == (
        "map",
        None,
        0,
    )


def test_loaded_map_equals_the_saved_one_after_a_merge_and_a_label(catalog, tmp_path):
    region_map, path = map_three_rooms(catalog), tmp_path / "map.npz"
    region_map.save(path)
    catalog.merge_regions(1, 0)
    region_map.apply_catalog(catalog)
    loaded = RegionMap.load_or_create(path, MapSettings(cell_metres=2.0), catalog)
    for each in (region_map, loaded):
        each.add_label(Position("map", 12, 0), 0, 1.0)
    assert loaded.cell_metres == 0.5
    for field in ("x", "y", "region"):
        assert np.array_equal(
            getattr(loaded.get_cells(), field), getattr(region_map.get_cells(), field)
        )


def test_map_of_another_model_or_in_odom_is_not_loaded(catalog, tmp_path):
    path = tmp_path / "map.npz"
    map_three_rooms(catalog).save(path)
    assert len(RegionMap.load_or_create(path, SETTINGS, Catalog())) == 0
    map_three_rooms(catalog, "odom").save(path)
    assert len(RegionMap.load_or_create(path, SETTINGS, catalog)) == 0


def test_map_in_another_fixed_frame_is_refused(catalog, tmp_path):
    map_three_rooms(catalog).save(tmp_path / "map.npz")
    with pytest.raises(ModelError, match=r"map\.npz: drawn in the frame 'map'.*'world'"):
        RegionMap.load_or_create(tmp_path / "map.npz", MapSettings(map_frame="world"), catalog)


def test_truncated_map_is_refused(catalog, tmp_path):
    path = tmp_path / "map.npz"
    map_three_rooms(catalog).save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ModelError, match=r"map\.npz: damaged"):
        RegionMap.load_or_create(path, SETTINGS, catalog)
