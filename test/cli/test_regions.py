import pytest

from acoustic_regions.regions.model_directory import ModelDirectory
from support.command import (
    read_files,
    read_rows,
    run_command,
    run_expecting_error,
    run_successfully,
)


def load_catalog(model):
    return ModelDirectory(model).load_for_editing().catalog


def insert_ids(model, arguments):
    """Replace each small integer in `arguments` with the id of the region at that index."""
    ids = dict(enumerate(load_catalog(model).regions))
    return [ids.get(argument, argument) for argument in arguments]


def test_names_reach_visits_csv_as_text(model, walk_wav, tmp_path):
    first, second, _ = load_catalog(model).regions
    name = 'café,\u3000"B"\u200c;'
    listing = run_successfully("regions", model, "--name", first, "=1+1", "--name", second, name)
    assert name in listing
    run_successfully("label", walk_wav, "--out", tmp_path, "--model", model)
    names = [visit["name"] for visit in read_rows(tmp_path / "walk.visits.csv")]
    assert names == ["'=1+1", name, "", "'=1+1", name]


def test_merge_keeps_the_name_and_forget_removes_the_region(model):
    first, second, third = load_catalog(model).regions
    edits = "--name", first, "hall", "--merge", first, second, "--forget", third
    run_successfully("regions", model, *edits)
    catalog = load_catalog(model)
    assert list(catalog.regions) == [second]
    assert catalog.resolve_id(first) == second
    assert catalog.get_name(second) == "hall"


def test_absorbed_id_cannot_drop_a_name_and_forget_reports_it(model):
    first, second, _ = load_catalog(model).regions
    run_successfully("regions", model, "--name", second, "ward", "--merge", first, second)
    assert "'ward'" in run_expecting_error("regions", model, "--forget", first)
    assert "'ward'" in run_expecting_error("regions", model, "--name", first, "hall")
    result = run_command("regions", model, "--forget", second)
    assert result.err == f"warning: forgot region {second} and its name 'ward'\n"


@pytest.mark.parametrize(
    "edit", [["--review"], ["--name", 0, "ward"], ["--merge", 0, 1], ["--forget", 0]]
)
def test_any_edit_reviews_every_region_and_listing_reviews_none(model, edit):
    def read_flags(*options):
        lines = run_successfully("regions", model, *options).splitlines()
        return {line.split()[3] for line in lines[1:]}

    assert read_flags() == read_flags() == {"no"}
    assert read_flags(*insert_ids(model, edit)) == read_flags() == {"yes"}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (["--forget", 99], "no region 99"),
        (["--name", "hall", 0], "id and then its name"),
        (["--name", 0, "two\nlines"], "one line"),
        (["--name", 1, "ward", "--merge", 0, 1], "would drop the name 'hall'"),
    ],
)
def test_one_invalid_edit_changes_nothing(model, edit, cause):
    files = read_files(model)
    edits = insert_ids(model, ["--name", 0, "hall", *edit])
    assert cause in run_expecting_error("regions", model, *edits)
    assert read_files(model) == files


def test_locked_model_can_be_listed_but_not_edited(model):
    with ModelDirectory(model).acquire_lock():
        assert len(run_successfully("regions", model).splitlines()) == 4
        assert "in use" in run_expecting_error("regions", model, "--review")
