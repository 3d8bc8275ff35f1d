import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.common.errors import ModelError
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labels import UNKNOWN


def make_catalog(*names):
    catalog = Catalog()
    for name in names:
        region = catalog.add_region()
        catalog.set_name(region, name)
        catalog.count_time(region, 1)
    return catalog


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["add", "merge", "forget", "save"]),
            st.integers(0, 9),
            st.integers(0, 9),
        )
    )
)
def test_ids_are_unique_and_resolve_to_existing_regions(actions):
    catalog, issued_ids = Catalog(), []
    for action, one, other in actions:
        try:
            if action == "add":
                issued_ids.append(catalog.add_region())
            elif action == "merge":
                catalog.merge_regions(one, other)
            elif action == "forget":
                catalog.remove_region(one)
            else:
                catalog = Catalog.from_fields(json.loads(json.dumps(catalog.to_fields())))
        except ModelError:
            continue
    assert len(set(issued_ids)) == len(issued_ids)
    assert {catalog.resolve_id(region) for region in issued_ids} <= {UNKNOWN, *catalog.regions}


def test_only_different_names_are_incompatible():
    catalog = make_catalog("ward", "ward", "", "hall")
    assert [catalog.have_compatible_names(0, other) for other in (1, 2, 3)] == [True, True, False]


def test_least_recent_unnamed_region_is_evicted():
    catalog = make_catalog("ward", "", "")
    assert [catalog.find_stalest(excluded) for excluded in (set(), {1}, {1, 2})] == [1, 2, UNKNOWN]


def test_a_region_cannot_absorb_itself():
    with pytest.raises(ModelError, match="already one"):
        make_catalog("").merge_regions(0, 0)


def test_merge_of_different_names_is_refused():
    catalog = make_catalog("ward", "hall")
    with pytest.raises(ModelError, match="would drop the name 'ward'"):
        catalog.merge_regions(0, 1)
    assert [region.name for region in catalog.regions.values()] == ["ward", "hall"]


def test_removing_an_absorbed_id_does_not_remove_the_survivor():
    catalog = make_catalog("", "ward")
    catalog.merge_regions(0, 1)
    with pytest.raises(ModelError, match="merged into region 1"):
        catalog.remove_region(0)
    assert catalog.get_name(1) == "ward"


def test_naming_reviews_one_region_and_the_flag_is_stored():
    catalog = Catalog.from_fields(make_catalog("", "ward").to_fields())
    assert [region.reviewed for region in catalog.regions.values()] == [False, True]
    catalog.review_all()
    catalog.add_region()
    assert [region.reviewed for region in catalog.regions.values()] == [True, True, False]


def test_new_id_skips_a_grid_value_in_use():
    catalog = make_catalog("", "")
    catalog.next_id = 100
    assert catalog.add_region() == 102


def test_ids_continue_when_every_grid_value_is_in_use():
    assert make_catalog(*[""] * 100).add_region() == 100


@pytest.mark.parametrize("name", ["病棟\u3000A", "می\u200cروم", "a\u00a0b"])
def test_name_may_hold_any_printable_text(name):
    assert make_catalog(name).get_name(0) == name


@pytest.mark.parametrize("name", ["a\nb", "a\x1b[2J", "a\u2028b", "a\udc80", "a\u202eb", "a" * 201])
def test_name_with_control_characters_or_excess_length_is_refused(name):
    with pytest.raises(ModelError, match="name must be"):
        make_catalog(name)
