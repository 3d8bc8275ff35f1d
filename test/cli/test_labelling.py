"""`--model`, `--save-model` and `--seed-labels`."""

import shutil

import pytest

from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common.errors import ModelError
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.words.vocabulary import Vocabulary
from support import bags
from support.command import (
    read_files,
    read_rows,
    run_command,
    run_expecting_error,
    run_successfully,
    write_wav,
)


def read_visit_column(path, column):
    return [visit[column] for visit in read_rows(path)]


def test_frozen_model_recognises_only_its_regions(model, tmp_path):
    files = read_files(model)
    path = write_wav(tmp_path / "again.wav", synthesize_walk([1, 7], 30, seed=1))
    run_successfully("label", path, "--out", tmp_path, "--model", model, "--frozen")
    rows = read_rows(tmp_path / "again.regions.csv")
    assert rows[15]["live_region"] != "-1"
    assert {row["live_region"] for row in rows[-15:]} == {"-1"}
    assert read_files(model) == files


@pytest.mark.parametrize("target_name", ["model", "copy"])
def test_model_is_saved_over_itself_or_an_identical_copy(model, short_wav, tmp_path, target_name):
    shutil.copytree(model, tmp_path / "copy")
    target, regions = tmp_path / target_name, (model / "regions.npz").read_bytes()
    run_successfully(
        "label", short_wav, "--out", tmp_path, "--model", model, "--save-model", target
    )
    assert (target / "regions.previous.npz").read_bytes() == regions
    assert (target / "regions.npz").read_bytes() != regions


@pytest.mark.parametrize("has_source", [False, True])
@pytest.mark.parametrize("content", ["edited copy", "vocabulary", "map"])
def test_save_model_never_replaces_other_content(model, short_wav, tmp_path, content, has_source):
    site = tmp_path / "site"
    if content == "edited copy":
        run_successfully("regions", shutil.copytree(model, site), "--name", 0, "ward")
    elif content == "vocabulary":
        Vocabulary.load_shipped().save(site / "vocabulary.npz")
        with (site / "vocabulary.npz").open("ab") as file:
            file.write(b"differs from the source")
    else:
        site.mkdir()
        (site / "map.npz").write_bytes(b"another map")
    files = read_files(tmp_path)
    options = "--save-model", site, *(("--model", model) if has_source else ())
    error = run_expecting_error("label", short_wav, "--out", tmp_path, *options)
    assert f"{site}: already holds a model" in error
    assert read_files(tmp_path) == files


def test_lock_is_acquired_before_the_model_loads(model, short_wav, tmp_path, monkeypatch):
    load_regions, loaded_paths = ModelDirectory.load_regions, []

    def load_if_locked(directory, settings):
        with pytest.raises(ModelError, match="in use"), directory.acquire_lock():
            pass
        loaded_paths.append(directory.path)
        return load_regions(directory, settings)

    monkeypatch.setattr(ModelDirectory, "load_regions", load_if_locked)
    run_successfully("label", short_wav, "--out", tmp_path, "--model", model, "--save-model", model)
    assert loaded_paths == [model]


def test_several_inputs_are_learned_in_order_into_one_model(tmp_path):
    days = [
        write_wav(tmp_path / f"day{index}.wav", synthesize_walk(places, 30, seed=index))
        for index, places in enumerate([[0, 1], [2, 0], [1, 2]])
    ]
    run_successfully("label", *days, "--out", tmp_path, "--save-model", tmp_path / "site")
    (a, b), (c, a_again), last_day = (
        read_visit_column(path.with_suffix(".visits.csv"), "region") for path in days
    )
    assert (a_again, last_day) == (a, [b, c])
    catalog = ModelDirectory(tmp_path / "site").load_for_editing().catalog
    assert list(catalog.regions) == [int(a), int(b), int(c)]


def test_map_of_several_inputs_covers_each(alarm_bag, short_wav, tmp_path):
    site = tmp_path / "site"
    run_successfully("label", alarm_bag, short_wav, "--out", tmp_path, "--save-model", site)
    (tmp_path / "policy.yaml").write_text("unnamed: 50%\n")
    assert "50%" in run_successfully("mask", site, tmp_path / "policy.yaml", "--out", tmp_path)


def test_input_with_no_poses_keeps_a_map_in_the_odom_frame(short_wav, tmp_path):
    audio = bags.stream_audio(synthesize_walk([0], 10))
    bag, site = bags.write_bag(tmp_path / "run", audio, bags.stream_odometry(10)), tmp_path / "site"
    run_successfully("label", bag, "--out", tmp_path, "--save-model", site)
    stored_map = (site / "map.npz").read_bytes()
    run_successfully("label", short_wav, "--out", tmp_path, "--model", site, "--save-model", site)
    assert (site / "map.npz").read_bytes() == stored_map


def test_failed_input_saves_no_model_and_keeps_the_other_outputs(short_wav, tmp_path):
    inputs = tmp_path / "missing.wav", short_wav
    result = run_command("label", *inputs, "--out", tmp_path, "--save-model", tmp_path / "site")
    assert result.code == 1
    assert "the model was not saved" in result.err
    assert not (tmp_path / "site").exists()
    assert read_rows(tmp_path / "short.regions.csv")


def test_seed_labels_of_a_failed_input_are_not_applied_to_the_next(short_wav, tmp_path):
    seeds = tmp_path / "seeds.csv"
    seeds.write_text("0,5,hall\n")
    options = "--out", tmp_path, "--seed-labels", seeds, "--save-model", tmp_path / "site"
    assert "missing.wav" in run_expecting_error("label", "missing.wav", short_wav, *options)
    assert list(tmp_path.iterdir()) == [seeds]


def test_unwritable_output_saves_no_model(short_wav, tmp_path):
    output = tmp_path / "out"
    output.touch()
    command = "label", short_wav, "--out", output, "--save-model", tmp_path / "site"
    assert str(output) in run_expecting_error(*command)
    assert not (tmp_path / "site").exists()


def test_seed_labels_name_the_regions_of_the_first_input(walk_wav, tmp_path):
    seeds = tmp_path / "seeds.csv"
    seeds.write_text("start,end,label\n0,30,hall\n30,60,第1\u3000病棟\n900,930,attic\n", "utf-8")
    second = write_wav(tmp_path / "second.wav", synthesize_walk([1, 0], 30, seed=1))
    options = "--seed-labels", seeds, "--save-model", tmp_path / "site"
    result = run_command("label", walk_wav, second, "--out", tmp_path, *options)
    assert result.code == 0
    assert "seed label 'attic' has no span between 0 and 1" in result.err
    names = ["hall", "第1\u3000病棟"]
    assert read_visit_column(tmp_path / "walk.visits.csv", "name") == [*names, "", *names]
    assert read_visit_column(tmp_path / "second.visits.csv", "name") == names[::-1]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1700000000,1700000030,hall", "seconds from the recording's start"),
        (b"0,5,\x1b[31mhall", "seeds.csv: name must be one line of printable text"),
        (b"0,5,caf\xe9", "UTF-8"),
    ],
)
def test_unusable_seed_labels_write_nothing(short_wav, tmp_path, row, cause):
    seeds = tmp_path / "seeds.csv"
    seeds.write_bytes(b"start,end,label\n" + row)
    options = "--seed-labels", seeds, "--save-model", tmp_path / "site"
    assert cause in run_expecting_error("label", short_wav, "--out", tmp_path, *options)
    assert list(tmp_path.iterdir()) == [seeds]
