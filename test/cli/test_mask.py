import shutil

import numpy as np
import pytest
import yaml
from PIL import Image

from acoustic_regions.audio import synthetic
from support import bags
from support.command import read_rows, run_expecting_error, run_successfully, write_wav

SAMPLES = synthetic.synthesize_walk([0, 1, 2], 30)
POLICY = "regions: {Ward: 0.2 m/s}\nmax_speed: 0.6\ndeaf: 10%"


def compute_position(seconds):
    """Cross three rooms of 15 m diagonally, so that a mirrored mask fails."""
    return -20 + 0.4 * seconds, 3 + 0.3 * seconds


def write_drive(path, samples):
    transforms = bags.stream_transforms(90, compute_position)
    return bags.write_bag(path, bags.stream_audio(samples), transforms)


def create_named_model(directory, recording):
    """Label `recording`, and name the region of its first room."""
    run_successfully("label", recording, "--out", directory, "--save-model", directory / "model")
    region = read_rows(directory / f"{recording.stem}.regions.csv")[15]["region"]
    run_successfully("regions", directory / "model", "--name", region, "ward")
    return directory / "model"


def read_limit(directory, x, y):
    """Return the limit that Nav2's stock speed filter reads at (x, y), with 0 for no limit."""
    description = yaml.safe_load((directory / "speed_filter_mask.yaml").read_text())
    assert description.keys() >= {"negate", "occupied_thresh", "free_thresh"}
    assert (description["mode"], description["origin"][2]) == ("raw", 0)
    image = np.asarray(Image.open(directory / description["image"]))
    column, row = (np.array([x, y]) - description["origin"][:2]) // description["resolution"]
    assert min(column, row) >= 0
    value = int(image[-1 - int(row), int(column)])  # the top row has the highest y
    return value and 100 - value


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mapped")
    return create_named_model(directory, write_drive(directory / "drive", SAMPLES))


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return tmp_path / "policy.yaml"


def test_mask_limits_the_named_room_under_stock_nav2_parameters(model, policy, tmp_path):
    assert "33% on " in run_successfully("mask", model, policy, "--out", tmp_path)
    assert {read_limit(tmp_path, *compute_position(t)) for t in range(2, 28)} == {33}
    assert {read_limit(tmp_path, *compute_position(t)) for t in range(33, 90)} == {0}
    assert read_limit(tmp_path, -22.5, 1) == 0  # the border, where the filter releases the limit
    parameters = yaml.safe_load((tmp_path / "speed_filter_params.yaml").read_text())
    info = parameters["speed_costmap_filter_info_server"]["ros__parameters"]
    assert repr([info["type"], info["base"], info["multiplier"]]) == "[1, 100.0, -1.0]"


def test_second_run_replaces_the_mask_and_unnamed_covers_the_other_rooms(model, policy, tmp_path):
    run_successfully("mask", model, policy, "--out", tmp_path)
    policy.write_text(POLICY + "\nunnamed: 70%")
    run_successfully("mask", model, policy, "--out", tmp_path)
    points = compute_position(15), compute_position(45), (10, 5)
    assert [read_limit(tmp_path, *point) for point in points] == [33, 70, 0]


def test_noisy_bag_does_not_shrink_the_named_room(model, policy, tmp_path):
    expected_output = run_successfully("mask", model, policy, "--out", tmp_path / "out")
    noise = 5 * synthetic.synthesize_place(9, 90, np.random.default_rng(0))
    bag, site = write_drive(tmp_path / "noisy", SAMPLES + noise), tmp_path / "site"
    run_successfully("label", bag, "--out", tmp_path, "--model", model, "--save-model", site)
    output = run_successfully("mask", site, policy, "--out", tmp_path / "out")
    assert float(output.split()[-3]) >= float(expected_output.split()[-3])


@pytest.mark.parametrize("name", ["speed_mask.yaml", "speed_mask.pgm"])
def test_inverted_mask_in_the_output_directory_gives_the_upgrade_step(
    model, policy, tmp_path, name
):
    (tmp_path / name).touch()
    error = run_expecting_error("mask", model, policy, "--out", tmp_path)
    assert name in error
    assert "base 100 and multiplier -1" in error
    assert not list(tmp_path.glob("speed_filter*"))


def test_edited_image_is_not_overwritten(model, policy, tmp_path):
    run_successfully("mask", model, policy, "--out", tmp_path)
    image_path = tmp_path / "speed_filter_mask.pgm"
    edited = image_path.read_bytes()[:-1] + b"\x50"
    image_path.write_bytes(edited)
    assert "edited" in run_expecting_error("mask", model, policy, "--out", tmp_path)
    assert image_path.read_bytes() == edited


def test_policy_is_not_overwritten(model, policy, tmp_path):
    policy = policy.rename(tmp_path / "speed_filter_params.yaml")
    run_expecting_error("mask", model, policy, "--out", tmp_path)
    assert policy.read_text() == POLICY


def test_name_missing_from_the_model_is_an_error(model, policy, tmp_path):
    policy.write_text("regions: {wrad: 30%}")
    error = run_expecting_error("mask", model, policy, "--out", tmp_path / "out")
    assert "policy.yaml: no region is named 'wrad' (the model's names: 'ward')" in error
    assert not (tmp_path / "out").exists()


def test_slow_region_missing_from_the_map_is_an_error(model, policy, tmp_path):
    wav, site = write_wav(tmp_path / "lift.wav", synthetic.synthesize_walk([9], 40)), tmp_path / "b"
    run_successfully("label", wav, "--out", tmp_path, "--model", model, "--save-model", site)
    region = read_rows(tmp_path / "lift.regions.csv")[30]["region"]
    run_successfully("regions", site, "--name", region, "lift")
    policy.write_text("regions: {ward: 30%, lift: 20%}")
    assert "'lift' is not on the map" in run_expecting_error(
        "mask", site, policy, "--out", tmp_path
    )


def test_absent_map_or_that_of_another_model_is_an_error(model, policy, tmp_path):
    unmapped = create_named_model(tmp_path, write_wav(tmp_path / "walk.wav", SAMPLES))
    arguments = "mask", unmapped, policy, "--out", tmp_path
    assert "has no map" in run_expecting_error(*arguments)
    shutil.copy(model / "map.npz", unmapped)
    assert "the map of another model" in run_expecting_error(*arguments)


def test_map_in_odom_is_exported_only_with_that_map_frame(policy, tmp_path):
    odometry = bags.stream_odometry(90, position=compute_position)
    bag = bags.write_bag(tmp_path / "drive", bags.stream_audio(SAMPLES), odometry)
    arguments = "mask", create_named_model(tmp_path, bag), policy, "--out", tmp_path
    assert "drawn in the frame 'odom'" in run_expecting_error(*arguments)
    run_successfully(*arguments, "--map-frame", "odom")
    assert read_limit(tmp_path, *compute_position(15)) == 33
