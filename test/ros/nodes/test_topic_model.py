import json
import os

import numpy as np
import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters
from std_srvs.srv import SetBool, Trigger

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.msg import (
    AcousticAnomaly,
    AcousticEvent,
    AcousticRegion,
    AudioChunk,
    RegionCatalog,
    RegionReview,
)
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.regions.monitor import MASKED_WARNING
from acoustic_regions.ros.runtime.diagnostics import Level
from acoustic_regions.ros.transport.qos import LATCHED
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.srv import ForgetRegion, MergeRegions, NameRegion, StartRegion
from support.ros import get_values
from support.ros_audio import (
    WordsSource,
    add_alarm,
    is_deaf,
    read_files,
    set_parameter,
    wait_for_diagnostic,
)


class Robot:
    """A `topic_model` process and a publisher of its words."""

    def __init__(self, graph, namespace="", **parameters):
        self.graph, self.namespace, self.parameters = graph, namespace, parameters
        self.directory = ModelDirectory(graph.ros_home / "acoustic_regions" / namespace / "model")
        self.labels = graph.record_topic(AcousticRegion, self.resolve_name("acoustic_region"))
        self.start()

    def resolve_name(self, name):
        return f"/{self.namespace}/{name}".replace("//", "/")

    def start(self):
        graph, catalog_topic = self.graph, self.resolve_name("acoustic_region_catalog")
        self.catalogs = graph.record_topic(RegionCatalog, catalog_topic, LATCHED)
        self.process = graph.start(
            "topic_model", namespace=self.namespace, max_lag_seconds=3600, **self.parameters
        )
        graph.wait_until(lambda: self.catalogs, "the catalog")
        graph.wait_for_message(self.labels)
        self.words = WordsSource(graph, self.resolve_name("acoustic_words"))

    def visit_place(self, kind, seconds=40):
        """Return the last label of a visit to the synthetic place `kind`."""
        return self.words.label_audio(self.words.synthesize_audio(kind, seconds), self.labels)

    def call_service(self, service_type, name, /, **fields):
        return self.graph.call_service(service_type, self.resolve_name(name), **fields)

    def name_region(self, name, region=-1):
        return self.call_service(NameRegion, "name_region", region=region, name=name)

    def get_names(self):
        return {region.id: region.name for region in self.catalogs[-1].regions}

    def load_catalog(self):
        return self.directory.require_model().load_regions(RegionSettings()).catalog


def test_services_name_review_merge_and_forget_regions(graph):
    robot = Robot(graph)
    reviews = graph.record_topic(RegionReview, "acoustic_region_review", LATCHED)
    assert "unknown" in robot.name_region("nowhere").message
    first, second, third = (robot.visit_place(kind).region for kind in range(3))
    assert len({first, second, third}) == 3
    assert not graph.wait_until(lambda: reviews)[-1].reviewed

    # The current region is unknown again 1.75 s after the last document, so retry on a slow host.
    graph.wait_until(lambda: robot.visit_place(2, seconds=5) and robot.name_region("dock").success)
    assert robot.visit_place(2).name == "dock"
    graph.wait_until(lambda: list(reviews[-1].reviewed) == [third])
    assert robot.call_service(Trigger, "review_regions").success
    graph.wait_until(lambda: {first, second, third} <= set(reviews[-1].reviewed))
    assert reviews[-1].model_uuid == robot.load_catalog().uuid
    assert robot.load_catalog()[second].reviewed

    assert robot.name_region("ward", first).success
    refusal = robot.call_service(MergeRegions, "merge_regions", absorbed=first, survivor=third)
    assert (refusal.success, "'ward'" in refusal.message) == (False, True)
    assert robot.call_service(
        MergeRegions, "merge_regions", absorbed=first, survivor=second
    ).success
    response = robot.call_service(ForgetRegion, "forget_region", region=third)
    assert (response.success, "'dock'" in response.message) == (True, True)
    graph.wait_until(lambda: third not in robot.get_names())
    assert robot.get_names()[second] == robot.load_catalog()[first].name == "ward"
    assert any(each.id == second and first in each.absorbed for each in robot.catalogs[-1].regions)

    refusal = robot.call_service(ForgetRegion, "forget_region", region=third)
    assert (refusal.success, f"no region {third}" in refusal.message) == (False, True)


def test_start_region_creates_a_saved_region_that_survives_sigkill(graph):
    robot = Robot(graph)
    first = robot.visit_place(0).region
    response = robot.call_service(StartRegion, "start_region", name="ward")
    assert response.success, response.message
    assert response.region != first
    assert robot.load_catalog()[response.region].name == "ward"
    assert robot.visit_place(1).name == "ward"
    robot.process.kill()
    robot.start()
    assert robot.visit_place(0).region == first
    assert robot.visit_place(1).region == response.region
    assert not robot.call_service(StartRegion, "start_region", name="a\nb").success


def test_ids_and_names_survive_sigkill_and_no_id_is_reused(graph):
    robot = Robot(graph)
    kitchen = robot.visit_place(0).region
    assert robot.name_region("kitchen", kitchen).success
    unnamed = robot.visit_place(1).region
    published_ids, uuid = {label.region for label in robot.labels}, robot.catalogs[-1].model_uuid
    robot.process.kill()

    robot.start()
    label = robot.visit_place(0)
    assert (label.region, label.name, robot.catalogs[-1].model_uuid) == (kitchen, "kitchen", uuid)
    assert robot.visit_place(1).region == unnamed
    assert robot.visit_place(2).region > max(published_ids)


def test_model_is_saved_on_request_at_shutdown_and_periodically(graph):
    robot = Robot(graph)
    robot.visit_place(0, seconds=90)  # until after the last save that follows the birth
    for save_model in (lambda: robot.call_service(Trigger, "save_model"), robot.process.stop):
        robot.visit_place(0, seconds=5)
        saved_seconds = robot.load_catalog().clock_seconds
        save_model()
        assert robot.load_catalog().clock_seconds > saved_seconds

    robot.parameters, saved_seconds = {"save_seconds": 1}, robot.load_catalog().clock_seconds
    robot.start()
    robot.visit_place(0, seconds=90)
    graph.wait_until(lambda: robot.load_catalog().clock_seconds > saved_seconds, "a periodic save")
    assert (robot.directory.path / "regions.previous.npz").is_file()


def test_freeze_survives_a_restart_and_matches_the_parameter(graph):
    robot = Robot(graph)

    def get_frozen_parameter():
        response = robot.call_service(GetParameters, "topic_model/get_parameters", names=["frozen"])
        return response.values[0].bool_value

    known = robot.visit_place(0).region
    assert robot.call_service(SetBool, "freeze_learning", data=True).success
    assert get_frozen_parameter()
    robot.process.stop()
    robot.start()
    assert robot.catalogs[-1].frozen
    assert get_frozen_parameter()
    label = robot.visit_place(1)
    assert (label.status, label.region) == (AcousticRegion.UNRECOGNISED, -1)
    assert robot.visit_place(0).region == known

    assert set_parameter(graph, "topic_model", "frozen", False)
    assert robot.visit_place(1).region not in (known, -1)
    assert not robot.catalogs[-1].frozen


def test_event_threshold_changes_at_run_time(graph):
    events = graph.record_topic(AcousticEvent, "acoustic_event")
    robot = Robot(graph, event_threshold=1000)

    def play_alarm(frequency_hz):
        samples = add_alarm(robot.words.synthesize_audio(0, 40), 30, 3, frequency_hz)
        return robot.words.label_audio(samples, robot.labels).header.stamp.sec

    first_end_seconds = play_alarm(3000)
    assert not set_parameter(graph, "topic_model", "event_threshold", -1.0)
    assert set_parameter(graph, "topic_model", "event_threshold", 4.0)
    play_alarm(1200)
    assert graph.wait_until(lambda: events)[0].header.stamp.sec > first_end_seconds


def test_accept_change_ends_an_anomaly_while_its_sound_continues(graph):
    anomalies = graph.record_topic(AcousticAnomaly, "acoustic_anomaly")
    robot = Robot(graph)
    assert not robot.call_service(Trigger, "accept_change").success
    samples = add_alarm(robot.words.synthesize_audio(0, 60), 40, 20)
    robot.words.label_audio(samples[: 50 * RATE], robot.labels)
    graph.wait_until(lambda: anomalies and anomalies[-1].duration > 8)
    anomaly = anomalies[-1]
    assert (anomaly.start.sec, anomaly.ended, anomaly.frame_id) in [
        (39, False, ""),
        (40, False, ""),
    ]
    assert robot.call_service(Trigger, "accept_change").success
    robot.words.label_audio(samples[50 * RATE :], robot.labels)
    graph.wait_until(lambda: anomalies[-1].ended)
    assert anomalies[-1].id == anomaly.id


def test_model_warning_appears_in_the_diagnostics(graph):
    diagnostics = graph.record_topic(DiagnosticArray, "/diagnostics")
    robot = Robot(graph)

    def has_warning():
        robot.visit_place(0, seconds=5)  # the same sound everywhere, as under a loud fan
        statuses = [status for message in diagnostics[:] for status in message.status]
        return [status for status in statuses if status.message == MASKED_WARNING]

    assert graph.wait_until(has_warning)[0].level == bytes([Level.WARN])


def test_simulated_time_reads_the_saved_model_and_never_writes(graph):
    robot = Robot(graph)
    region = robot.visit_place(0).region
    robot.name_region("hall", region)
    robot.process.stop()
    files = read_files(robot.directory.path.parent)

    robot.parameters = {"use_sim_time": True, "save_seconds": 1}
    robot.start()
    assert robot.get_names()[region] == "hall"
    robot.visit_place(1)
    assert robot.name_region("other", region).success
    assert robot.call_service(SetBool, "freeze_learning", data=True).success
    assert not robot.call_service(Trigger, "save_model").success
    assert robot.process.stop() == 0
    assert read_files(robot.directory.path.parent) == files


def test_bag_player_without_simulated_time_disables_saving(graph):
    robot = Robot(graph, audio_topic="driver")
    player = rclpy.create_node("rosbag2_player", context=graph.node.context)
    player.create_publisher(AudioChunk, "driver", 10)
    graph.wait_for_status("/topic_model", lambda status: get_values(status)["saving"] == "False")
    player.destroy_node()
    assert robot.visit_place(0).region >= 0
    assert robot.process.stop() == 0
    assert not read_files(robot.directory.path)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:100])


def raise_format_version(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header_json"].tobytes()) | {"format": 999}
    np.savez(path, **arrays | {"header_json": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def save_corrupt_model(path, corrupt_file):
    directory = ModelDirectory(path)
    model = directory.load_regions(RegionSettings())
    directory.save_regions(model.vocabulary, model.create_snapshot())
    corrupt_file(directory.regions_path)
    return directory


@pytest.mark.parametrize(
    ("corrupt_file", "cause"), [(truncate_file, "damaged"), (raise_format_version, "later version")]
)
def test_unreadable_model_is_refused_and_not_modified(graph, tmp_path, corrupt_file, cause):
    directory = save_corrupt_model(tmp_path / "model", corrupt_file)
    files = read_files(directory.path)
    process = graph.start("topic_model", model=directory.path)
    assert process.wait() == 1
    [line] = process.output.splitlines()
    assert str(directory.regions_path) in line
    assert cause in line
    assert read_files(directory.path) == files


@pytest.mark.parametrize("executable", ["topic_model", "pipeline"])
def test_lock_is_taken_before_any_file_is_loaded(graph, tmp_path, executable):
    directory = save_corrupt_model(tmp_path / "model", truncate_file)
    truncate_file(directory.path / "vocabulary.npz")
    with directory.acquire_lock():
        process = graph.start(executable, model=directory.path, audio_topic="driver")
        assert process.wait() == 1
    assert "in use" in process.output


@pytest.mark.parametrize(
    ("executable", "name"), [("topic_model", "modle"), ("features", "modle"), ("pipeline", "")]
)
def test_mistyped_model_path_is_an_error_and_creates_nothing(graph, tmp_path, executable, name):
    (tmp_path / "site" / "model").mkdir(parents=True)
    process = graph.start(executable, model=tmp_path / "site" / name, audio_topic="driver")
    assert process.wait() == 1
    [line] = process.output.splitlines()
    assert "model must be the directory of a saved model" in line
    assert str(tmp_path / "site" / name) in line
    assert [path.name for path in (tmp_path / "site").rglob("*")] == ["model"]


def test_empty_directory_starts_a_model_and_its_path_is_escaped(graph, tmp_path):
    home = tmp_path / os.fsdecode(b"\xff\x1b[2J")
    (home / "site").mkdir(parents=True)
    process = graph.start("topic_model", model="~/site", env={"HOME": str(home)})
    response = graph.call_service(Trigger, "save_model")
    assert response.success
    assert (home / "site" / "regions.npz").is_file()
    assert process.stop() == 0
    assert "holds no model" in process.output
    assert "\x1b[2J" not in response.message + process.output


def test_failed_save_is_reported_and_labelling_continues(graph):
    robot = Robot(graph)
    robot.directory.regions_path.mkdir()
    region = robot.visit_place(0).region
    assert region >= 0
    response = robot.name_region("hall", region)
    assert (response.success, "not saved" in response.message) == (False, True)
    wait_for_diagnostic(graph, "/topic_model", "cannot be written")
    robot.directory.regions_path.rmdir()
    assert robot.process.stop() == 0
    assert robot.load_catalog()[region].name == "hall"


def test_invalid_words_are_refused_with_one_error(graph):
    robot = Robot(graph)
    messages = robot.words.build_messages(robot.words.synthesize_audio(0, 8))
    for message in messages[3:]:
        message.vocabulary = "another"
        robot.words.publisher.publish(message)
    assert wait_for_diagnostic(graph, "/topic_model", "vocabulary").level == bytes([Level.ERROR])
    assert graph.wait_for_message(robot.labels, is_deaf).region == -1

    out_of_range, ragged, narrow = messages[:3]
    out_of_range.words[0] = 65535
    ragged.words.pop()
    narrow.words_per_frame = 1
    for message in (out_of_range, narrow, ragged):
        robot.words.publisher.publish(message)
    graph.wait_until(lambda: "malformed" in robot.process.output)
    assert robot.process.output.count("another") == 1
    assert robot.process.stop() == 0
    assert not robot.directory.regions_path.exists()


def test_namespaces_have_separate_models_and_one_writer_each(graph):
    one, other = Robot(graph, "one"), Robot(graph, "other")
    one.visit_place(0)
    one.visit_place(1)
    assert not other.get_names()
    assert other.name_region("dock", other.visit_place(2).region).success
    assert "dock" not in one.get_names().values()
    assert one.load_catalog().uuid == one.catalogs[-1].model_uuid != other.load_catalog().uuid
    assert graph.wait_for_status("/one/topic_model").hardware_id == "/one"

    duplicate = graph.start("topic_model", namespace="one")
    assert duplicate.wait() == 1
    assert "in use" in duplicate.output
