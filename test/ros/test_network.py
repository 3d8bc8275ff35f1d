"""Two computers, as two network namespaces that are joined only to each other."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from acoustic_regions.msg import AcousticRegion
from support.ros_audio import DEAF_TIMEOUT_NS, save_one_region_model

# Shared memory would bypass the partition. The veth pair has no route to any other network.
UDP_ONLY_ENVIRONMENT = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    "ROS_LOCALHOST_ONLY": "0",
    "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
}


class Computer:
    def __init__(self, graph):
        self._graph = graph
        keepalive = graph.run(["unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity"])
        graph.wait_until(lambda: "ready" in keepalive.output)
        self.pid = keepalive.popen.pid
        self._command_prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.run_ip("link set lo up")

    def run_ip(self, command):
        return subprocess.check_output([*self._command_prefix, "ip", *command.split()], text=True)

    def start(self, executable):
        return self._graph.start(executable, prefix=self._command_prefix, env=UDP_ONLY_ENVIRONMENT)

    def start_peer(self, role):
        path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
        command = [*self._command_prefix, sys.executable, "-m", "support.ros_peer", role]
        return self._graph.run(command, UDP_ONLY_ENVIRONMENT | {"PYTHONPATH": path})


@pytest.fixture
def computers(graph):
    has_tools = all(map(shutil.which, ["unshare", "nsenter", "ip"]))
    probe = ["unshare", "--net", "ip", "link", "add", "type", "veth"]
    if not has_tools or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("needs iproute2, and permission to create network namespaces")
    pair = Computer(graph), Computer(graph)
    pair[0].run_ip(f"link add veth0 type veth peer name veth0 netns {pair[1].pid}")
    for host_id, computer in enumerate(pair, 1):
        computer.run_ip(f"address add 192.0.2.{host_id}/24 dev veth0")
        computer.run_ip("link set veth0 up")
    # The carrier can take a second, and DDS uses only the links that have one at start-up.
    graph.wait_until(
        lambda: all("state UP" in each.run_ip("link show veth0") for each in pair), "a carrier"
    )
    return pair


def test_partition_gives_deaf_and_delayed_words_are_shed(graph, computers):
    robot, base = computers
    save_one_region_model(graph.ros_home / "acoustic_regions" / "model")
    robot.start_peer("driver")
    robot.start("features")
    model, subscriber = base.start("topic_model"), base.start_peer("subscriber")

    def read_labels():
        lines = subscriber.output.splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("}\n")]

    def wait_for_label(status):
        start_index = len(read_labels())
        return graph.wait_until(
            lambda: [label for label in read_labels()[start_index:] if label["status"] == status]
        )[0]

    for _ in range(3):
        wait_for_label(AcousticRegion.OK)
    robot.run_ip("link set veth0 down")
    partition_ns = time.time_ns()
    assert wait_for_label(AcousticRegion.DEAF)["stamp_ns"] - partition_ns < DEAF_TIMEOUT_NS
    deaf_index = len(read_labels())
    graph.wait_until(lambda: len(read_labels()) >= deaf_index + 5)
    assert {label["status"] for label in read_labels()[deaf_index:]} == {AcousticRegion.DEAF}

    robot.run_ip("link set veth0 up")
    label = wait_for_label(AcousticRegion.OK)
    assert label["received_ns"] - label["stamp_ns"] < 4e9
    graph.wait_until(lambda: read_labels()[-1]["region"] == 0, "the known region")
    assert model.stop() == 0
