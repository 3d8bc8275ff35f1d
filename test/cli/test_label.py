import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import soundfile
from mcap.reader import make_reader

from acoustic_regions.audio.bags.types import load_typestore
from acoustic_regions.audio.synthetic import synthesize_walk
from support import bags
from support.command import read_rows, run_command, run_expecting_error, run_successfully, write_wav


def read_messages(path, topic):
    """Return the (log time in ns, message) pairs of `topic` in an MCAP file."""
    with path.open("rb") as file:
        return [
            (message.log_time, load_typestore().deserialize_cdr(message.data, schema.name))
            for schema, _, message in make_reader(file).iter_messages(topic)
        ]


def test_revisits_get_the_region_of_the_first_visit(walk_wav, tmp_path):
    assert "3 regions, 5 visits" in run_successfully("label", walk_wav, "--out", tmp_path)
    rows = read_rows(tmp_path / "walk.regions.csv")
    assert ",".join(rows[0]) == "start,end,live_region,region,confidence,surprise"
    assert np.isfinite([[float(value) for value in row.values()] for row in rows]).all()
    visits = read_rows(tmp_path / "walk.visits.csv")
    assert [visit["visit"] for visit in visits] == ["1", "1", "1", "2", "2"]
    assert [visit["region"] for visit in visits[3:]] == [visit["region"] for visit in visits[:2]]
    assert [float(visit["start"]) for visit in visits] == pytest.approx([0, 30, 60, 90, 120], abs=3)


def test_mcap_and_label_track_agree_with_the_tables(walk_wav, tmp_path):
    run_successfully("label", walk_wav, "--out", tmp_path, "--bag", "--audacity")
    labels = read_messages(tmp_path / "walk.regions.mcap", "/acoustic_region")
    rows = read_rows(tmp_path / "walk.regions.csv")
    assert [label.region for _, label in labels] == [int(row["live_region"]) for row in rows]
    assert [time / 1e9 for time, _ in labels] == pytest.approx([float(row["end"]) for row in rows])
    track = [line.split("\t") for line in (tmp_path / "walk.labels.txt").read_text().splitlines()]
    visits = read_rows(tmp_path / "walk.visits.csv")
    assert track == [[each["start"], each["end"], f"region {each['region']}"] for each in visits]
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    "options", [[], ["--batch", "--topics", 3, "--document-seconds", 7]], ids=["online", "batch"]
)
def test_top_region_of_topics_csv_is_the_settled_label(walk_wav, tmp_path, options):
    run_successfully("label", walk_wav, "--out", tmp_path, "--topic-weights", *options)
    documents = defaultdict(dict)
    for row in read_rows(tmp_path / "walk.topics.csv"):
        assert list(row) == ["start", "end", "region", "weight"]
        documents[row["start"], row["end"]][int(row["region"])] = float(row["weight"])
    for row in read_rows(tmp_path / "walk.regions.csv"):
        weights = documents[row["start"], row["end"]]
        assert sum(weights.values()) == pytest.approx(1)
        regions = [region for region in weights if region >= 0]
        assert max(regions, key=weights.get, default=-1) == int(row["region"])
    assert any(len(weights) > 1 for weights in documents.values())


def test_alarm_has_a_row_anomaly_messages_and_a_clip(alarm_bag, tmp_path):
    clips = tmp_path / "clips"
    options = "--bag", "--event-clip-directory", clips
    run_successfully("label", alarm_bag, "--out", tmp_path, *options)
    rows = read_rows(tmp_path / "alarm.events.csv")
    (row,) = (row for row in rows if float(row["end"]) > 44)
    assert ",".join(row) == "start,end,region,surprise,kind,duration,level_dbfs,x,y,stamp"
    assert 45 < float(row["end"]) < 48
    assert row["kind"] == "transient"
    assert float(row["duration"]) == pytest.approx(6, abs=1.5)
    assert float(row["level_dbfs"]) == pytest.approx(-9, abs=4)
    assert (float(row["x"]), float(row["y"])) == pytest.approx((4.5, 2), abs=0.3)

    _, anomaly = read_messages(tmp_path / "alarm.regions.mcap", "/acoustic_anomaly")[-1]
    assert (anomaly.ended, anomaly.frame_id, anomaly.y) == (True, "map", 2)
    assert anomaly.duration == pytest.approx(float(row["duration"]), abs=1e-3)
    assert anomaly.start.sec - bags.EPOCH_NS / 1e9 == pytest.approx(45, abs=1.5)

    paths = sorted(clips.iterdir())
    assert len(paths) == len(rows)
    assert soundfile.read(paths[-1])[0].std() > 0.2


def test_parameter_file_does_not_enable_event_clips(alarm_bag, tmp_path):
    params = tmp_path / "robot.yaml"
    params.write_text(f"/**:\n  ros__parameters:\n    event_clip_directory: {tmp_path}/clips\n")
    run_successfully("label", alarm_bag, "--out", tmp_path, "--params-file", params)
    assert read_rows(tmp_path / "alarm.events.csv")
    assert not (tmp_path / "clips").exists()


def test_odometry_on_another_clock_prints_a_warning(tmp_path):
    odometry = list(bags.stream_odometry(20))
    for *_, message in odometry:
        message.header.stamp.sec -= 1000
    bag = bags.write_bag(tmp_path / "run", bags.stream_audio(synthesize_walk([0], 20)), odometry)
    result = run_command("label", bag, "--out", tmp_path)
    assert result.code == 0
    assert result.err.startswith(f"warning: {bag}: ")
    assert "odometry" in result.err.removeprefix(f"warning: {bag}").lower()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--region-seconds", "0"], "region_seconds must be from"),
        (["--region-seconds", "nan"], "region_seconds must be a number"),
        (["--frozen"], "needs --model"),
        (["--topics", "4"], "needs --batch"),
        (["--batch", "--model", "."], "keeps no model"),
        (["--model", "missing"], "missing: not a saved model"),
        (["--jobs", "0"], "jobs must be at least 1"),
        (["--jobs", "2", "--model", "missing"], "missing: not a saved model"),
        (["--seed-labels", "truth.csv"], "describes one input, got 2"),
    ],
)
def test_invalid_option_is_one_error_for_all_inputs(short_wav, tmp_path, options, cause):
    command = "label", short_wav, short_wav, "--out", tmp_path / "out"
    assert cause in run_expecting_error(*command, *options)
    assert not (tmp_path / "out").exists()


def test_options_override_the_parameter_file(short_wav, tmp_path):
    params = tmp_path / "robot.yaml"
    params.write_text("/**:\n  ros__parameters:\n    frozen: true\n")
    command = "label", short_wav, "--out", tmp_path, "--params-file", params
    assert "frozen needs --model" in run_expecting_error(*command)
    run_successfully(*command, "--no-frozen")


def test_input_under_one_document_gives_empty_tables(tmp_path):
    path = write_wav(tmp_path / "tiny.wav", synthesize_walk([0], 1)[:800])
    assert "too short" in run_successfully("label", path, "--out", tmp_path, "--topic-weights")
    assert read_rows(tmp_path / "tiny.regions.csv") == read_rows(tmp_path / "tiny.topics.csv") == []


def test_silence_is_unknown(tmp_path):
    path = write_wav(tmp_path / "silence.wav", np.zeros(80_000))
    run_successfully("label", path, "--out", tmp_path)
    rows = read_rows(tmp_path / "silence.regions.csv")
    assert {(row["live_region"], row["region"]) for row in rows} == {("-1", "-1")}


def test_batch_method_finds_the_places_given_their_count(walk_wav, tmp_path):
    options = "--batch", "--topics", 3, "--document-seconds", 5, "--neighborhood", 1
    assert "3 regions, 5 visits" in run_successfully("label", walk_wav, "--out", tmp_path, *options)


def test_labelling_a_wav_imports_no_slow_library(short_wav, tmp_path):
    code = "import sys; from acoustic_regions.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, "label", short_wav, "--out", tmp_path]
    modules = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    slow_libraries = {"sklearn", "librosa", "rosbags", "rclpy", "sounddevice", "scipy.signal"}
    assert not slow_libraries.intersection(modules)
