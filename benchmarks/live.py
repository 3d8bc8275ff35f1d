"""The cost of the live nodes: CPU, memory, latency, and the time to the first label.

    python -m benchmarks.live [--seconds 60] [--labels 1000] [--only NAME...]

Needs ROS and PulseAudio. The nodes capture a synthesised walk from the tests' virtual microphone,
in a private ROS domain on loopback, and every output has a subscriber. CPU and memory include a
node's capture process. The baseline is a bare rclpy node that runs at the same time. It receives
ten chunks a second, and the same odometry and TF when those are published.
"""

import argparse
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from tf2_msgs.msg import TFMessage

sys.path.append(str(Path(__file__).parents[1] / "test"))

from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.msg import AcousticRegion, AudioChunk, Footsteps, Speech
from acoustic_regions.ros.transport.stamps import build_header
from acoustic_regions.settings.registry import PIPELINE_NODES
from support.microphone import DEVICE, VirtualMicrophone
from support.ros import Graph, Process, create_graph
from support.ros_audio import build_audio_message, is_ok

POLICY = Path(__file__).parents[1] / "config" / "policy.yaml"
SEPARATE_NODES = [node for node in PIPELINE_NODES if node != "player"]
VISIT_SECONDS, ROOM_COUNT = 30, 5
POSE_HZ, CLOCK_HZ = 50, 1000
BARE_NODE = """
import rclpy
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage
from acoustic_regions.msg import AudioChunk
rclpy.init()
node = rclpy.create_node("bare")
for message_type, topic in (AudioChunk, "bare_audio"), (Odometry, "odom"), (TFMessage, "tf"):
    node.create_subscription(message_type, topic, lambda message: None, 10)
rclpy.spin(node)
"""


class Robot:
    """The nodes of one namespace, and a subscriber to each of their outputs."""

    def __init__(self, graph: Graph, microphone: VirtualMicrophone, namespace: str = "") -> None:
        self.graph, self.microphone, self._namespace = graph, microphone, namespace
        self.labels = graph.record_topic(AcousticRegion, f"{namespace}/acoustic_region")
        self._detections = [
            graph.record_topic(Footsteps, f"{namespace}/footsteps"),
            graph.record_topic(Speech, f"{namespace}/speech"),
        ]

    def start_node(self, executable: str, env: dict | None = None, **parameters) -> Process:
        env = self.microphone.env | (env or {})
        return self.graph.start(
            executable, namespace=self._namespace, env=env, device=DEVICE, **parameters
        )

    def wait_until_running(self) -> None:
        for detections in self._detections:
            self.graph.wait_for_message(detections, lambda message: message.hearing)
        for _ in range(3):
            self.graph.wait_for_message(self.labels, is_ok)


@contextmanager
def start_walk(seconds: float) -> Iterator[Robot]:
    """Yield a robot with no nodes, whose microphone plays for `seconds` plus a start-up margin."""
    rooms = [index % ROOM_COUNT for index in range(int(seconds / VISIT_SECONDS) + 6)]
    with (
        tempfile.TemporaryDirectory() as directory,
        VirtualMicrophone() as microphone,
        create_graph(Path(directory), show_logs=False) as graph,
    ):
        microphone.play(synthesize_walk(rooms, VISIT_SECONDS))
        yield Robot(graph, microphone)


@contextmanager
def publish_periodically(
    graph: Graph, topic: str, build_message: Callable[[], object], rate_hz: float
) -> Iterator[None]:
    publisher = graph.create_publisher(type(build_message()), topic, 10)
    stop_event = threading.Event()

    def publish_messages() -> None:
        due_time = time.monotonic()
        while not stop_event.wait(due_time - time.monotonic()):
            publisher.publish(build_message())
            due_time += 1 / rate_hz

    thread = threading.Thread(target=publish_messages)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def get_position_metres() -> float:
    """Return the x of a robot that shuttles at 0.5 m/s, with the period of the rooms."""
    period_seconds = VISIT_SECONDS * ROOM_COUNT
    return 0.5 * abs(time.monotonic() % period_seconds - period_seconds / 2)


def build_odometry() -> Odometry:
    message = Odometry(header=build_header(time.time_ns()), child_frame_id="base_link")
    message.header.frame_id = "odom"
    message.pose.pose.position.x, message.twist.twist.linear.x = get_position_metres(), 0.5
    return message


def build_transforms() -> TFMessage:
    message = TFMessage()
    for parent, child, x in ("map", "odom", 0.0), ("odom", "base_link", get_position_metres()):
        transform = TransformStamped(header=build_header(time.time_ns()), child_frame_id=child)
        transform.header.frame_id, transform.transform.translation.x = parent, x
        message.transforms.append(transform)
    return message


def list_process_tree(process: Process) -> list[psutil.Process]:
    parent = psutil.Process(process.popen.pid)
    return [parent, *parent.children(recursive=True)]


def get_cpu_seconds(process: Process) -> float:
    """Read the scheduler's nanoseconds: the usual counters tick too coarsely for 1% of a core."""
    paths = [
        path
        for each in list_process_tree(process)
        for path in Path(f"/proc/{each.pid}/task").glob("*/schedstat")
    ]
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9


def print_costs(processes: dict[str, Process], seconds: float) -> None:
    """Measure `processes` for `seconds`, and print each one's cost relative to the first."""
    start = np.array([get_cpu_seconds(process) for process in processes.values()])
    time.sleep(seconds)
    used = np.array([get_cpu_seconds(process) for process in processes.values()]) - start
    for (name, process), cpu_seconds in zip(processes.items(), used, strict=True):
        megabytes = sum(each.memory_info().rss for each in list_process_tree(process)) / 1e6
        print(
            f"  {name:22} {100 * cpu_seconds / seconds:5.2f}% of a core, "
            f"{cpu_seconds / used[0]:4.2f}x, {megabytes:3.0f} MB"
        )


def report_cpu(executables: list[str], seconds: float, *, with_poses: bool = False) -> None:
    chunk = build_audio_message(np.zeros(1600), 0, 0)
    streams = [("bare_audio", lambda: chunk, 10)]
    if with_poses:
        streams += [("odom", build_odometry, POSE_HZ), ("tf", build_transforms, POSE_HZ)]
    with start_walk(seconds) as robot, ExitStack() as publishers:
        processes = {"bare rclpy node": robot.graph.run([sys.executable, "-c", BARE_NODE])}
        processes |= {name: robot.start_node(name, policy=POLICY) for name in executables}
        for stream in streams:
            publishers.enter_context(publish_periodically(robot.graph, *stream))
        robot.wait_until_running()
        print_costs(processes, seconds)


def report_clock(seconds: float) -> None:
    def build_clock() -> Clock:
        return Clock(clock=build_header(time.time_ns()).stamp)

    with start_walk(seconds) as robot:
        simulated_robot = Robot(robot.graph, robot.microphone, "/simulated")
        processes = {
            "pipeline": robot.start_node("pipeline"),
            "with a 1 kHz /clock": simulated_robot.start_node("pipeline", use_sim_time=True),
        }
        with publish_periodically(robot.graph, "/clock", build_clock, CLOCK_HZ):
            robot.wait_until_running()
            simulated_robot.wait_until_running()
            print_costs(processes, seconds)


def report_latency(label_count: int) -> None:
    """Time from a chunk's publication on `audio`, which precedes its analysis, to its label's.

    Both are DDS source timestamps, so the subscriber's own delays do not count. A label with a new
    id waits for the model to reach the disk. Message info needs Jazzy or later.
    """
    chunks: list[tuple[int, int]] = []
    labels: list[tuple[int, int, int]] = []

    def record_chunk(message: AudioChunk, info: dict[str, int]) -> None:
        chunks.append((stamp_to_ns(message.header.stamp), info["source_timestamp"]))

    def record_label(message: AcousticRegion, info: dict[str, int]) -> None:
        if is_ok(message):
            end_ns = stamp_to_ns(message.header.stamp)
            labels.append((end_ns, info["source_timestamp"], message.region))

    with start_walk(label_count) as robot:
        robot.start_node("pipeline", publish_audio=True)
        robot.graph.node.create_subscription(AudioChunk, "audio", record_chunk, 1000)
        robot.wait_until_running()
        robot.graph.node.create_subscription(AcousticRegion, "acoustic_region", record_label, 1000)
        robot.graph.wait_until(lambda: len(labels) >= label_count, "labels", 2 * label_count + 60)
    chunk_stamps_ns, chunk_times_ns = np.transpose(chunks)
    end_stamps_ns, label_times_ns, regions = np.transpose(labels)
    last_chunks = np.searchsorted(chunk_stamps_ns, end_stamps_ns) - 1
    latencies_ms = (label_times_ns - chunk_times_ns[last_chunks]) / 1e6
    is_new = np.zeros(len(regions), bool)
    is_new[np.unique(regions, return_index=True)[1]] = True
    is_new[0] = False
    for name, selection in [
        ("all labels", latencies_ms),
        ("known ids", latencies_ms[~is_new]),
        ("new ids, saved first", latencies_ms[is_new]),
    ]:
        if len(selection):
            median, p99 = np.percentile(selection, [50, 99])
            print(f"  {name:22} {median:.1f} ms median, {p99:.1f} ms p99, of {len(selection)}")


def report_start() -> None:
    with tempfile.TemporaryDirectory() as cache_directory:
        for cache_state in ("cold", "warm"):
            with start_walk(60) as robot:
                start_time = time.monotonic()
                process = robot.start_node("pipeline", {"NUMBA_CACHE_DIR": cache_directory})
                robot.graph.wait_for_message(robot.labels, is_ok)
                seconds = time.monotonic() - start_time
                cpu_seconds = sum(sum(each.cpu_times()[:4]) for each in list_process_tree(process))
                print(f"  {cache_state} cache: {seconds:.1f} s, and {cpu_seconds:.1f} s of CPU")
                robot.wait_until_running()


def main() -> None:
    reports = {
        "cpu": ("The default graph", lambda args: report_cpu(["pipeline"], args.seconds)),
        "poses": (
            f"With odometry and TF at {POSE_HZ} Hz",
            lambda args: report_cpu(
                ["pipeline", "region_map", "speed_governor"], args.seconds, with_poses=True
            ),
        ),
        "apart": (
            "One process for each node",
            lambda args: report_cpu(SEPARATE_NODES, args.seconds),
        ),
        "clock": ("Simulated time", lambda args: report_clock(args.seconds)),
        "start": ("Launch to first label", lambda args: report_start()),
        "latency": ("Chunk to label, in real time", lambda args: report_latency(args.labels)),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60, help="length of a CPU measurement")
    parser.add_argument("--labels", type=int, default=1000, help="labels in the latency sample")
    parser.add_argument("--only", choices=reports, nargs="+", default=list(reports))
    args = parser.parse_args()
    for name in args.only:
        title, run_report = reports[name]
        print(title, flush=True)
        run_report(args)


if __name__ == "__main__":
    main()
