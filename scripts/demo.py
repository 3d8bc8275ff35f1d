"""Play a recording through the nodes, and print each change of region and each event."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, deque
from pathlib import Path

import numpy as np
import rclpy
import soundfile
from ament_index_python import get_package_prefix
from rclpy.executors import ExternalShutdownException

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.common.status import Status
from acoustic_regions.msg import AcousticEvent, AcousticRegion

ROUTE, VISIT_SECONDS = [0, 1, 2, 0, 2, 1], 20
IMPULSE_SECONDS = 72
QUEUE_DEPTH = 100_000
# A label is stamped at the end of about this much audio.
LABEL_PERIOD_NS = 10**9


class Transcript:
    """Prints the changes in a stream of labels, with the events between them in time order."""

    def __init__(self) -> None:
        self.label_count = self.event_count = 0
        self._start_ns = self._end_ns = 0
        self._state = Status.STARTING.name.lower()
        self._pending_events: deque[AcousticEvent] = deque()
        self._seconds_by_region: Counter[int] = Counter()
        self._visits_by_region: dict[int, int] = {}

    def add_event(self, event: AcousticEvent) -> None:
        """Queue `event` until the labels reach its stamp: a replay's topics are not in step."""
        self._pending_events.append(event)
        self.event_count += 1

    def add_label(self, label: AcousticRegion) -> None:
        """Print `label` if its region or status differs from the previous label's."""
        stamp_ns = stamp_to_ns(label.header.stamp)
        if not self.label_count:
            self._start_ns = self._end_ns = stamp_ns - LABEL_PERIOD_NS
        self._print_events(stamp_ns)
        state, details = Status(label.status).name.lower(), ""
        if label.status == Status.OK:
            state = f"region {label.region}"
            details = f", visit {label.visit}, confidence {label.confidence:.2f}"
            self._seconds_by_region[label.region] += (stamp_ns - self._end_ns) / 1e9
            self._visits_by_region[label.region] = label.visit
        if state != self._state:
            self._print_line(stamp_ns, state + details)
        self._state, self._end_ns = state, stamp_ns
        self.label_count += 1

    def print_summary(self) -> None:
        """Print the remaining events, the totals and a line for each region."""
        self._print_events(sys.maxsize)
        print(
            f"\nSummary of {(self._end_ns - self._start_ns) / 1e9:.0f} s: "
            f"regions {len(self._visits_by_region)}, events {self.event_count}"
        )
        for region, visit_count in sorted(self._visits_by_region.items()):
            print(
                f"  region {region}: {self._seconds_by_region[region]:.0f} s, visits {visit_count}"
            )

    def _print_events(self, until_ns: int) -> None:
        events = self._pending_events
        while events and (stamp_ns := stamp_to_ns(events[0].header.stamp)) <= until_ns:
            self._print_line(stamp_ns, f"event, surprise {events.popleft().surprise:.1f}")

    def _print_line(self, stamp_ns: int, text: str) -> None:
        print(f"{(stamp_ns - self._start_ns) / 1e9:7.1f} s  {text}", flush=True)


def write_walk(path: Path) -> Path:
    """Write a synthesised walk along `ROUTE`, with one impulse, to `path`. Return `path`."""
    route = " ".join("ABC"[room] for room in ROUTE)
    print(
        f"Walking through rooms {route}, for {VISIT_SECONDS} s each. "
        f"A door slams at {IMPULSE_SECONDS} s.",
        file=sys.stderr,
    )
    samples = synthesize_walk(ROUTE, VISIT_SECONDS)
    impulse = np.random.default_rng(0).uniform(-0.8, 0.8, RATE) * np.exp(-np.linspace(0, 6, RATE))
    samples[IMPULSE_SECONDS * RATE :][:RATE] += impulse
    soundfile.write(path, samples, RATE)
    return path


def play_recording(recording: Path) -> int:
    """Run `pipeline` on `recording`, print its transcript, and return its exit code."""
    namespace = f"/demo_{os.getpid()}"  # so that no other node on this machine uses the labels
    node, transcript = rclpy.create_node("listener", namespace=namespace), Transcript()
    node.create_subscription(AcousticEvent, "acoustic_event", transcript.add_event, QUEUE_DEPTH)
    node.create_subscription(AcousticRegion, "acoustic_region", transcript.add_label, QUEUE_DEPTH)
    executable = Path(get_package_prefix("acoustic_regions"), "lib/acoustic_regions/pipeline")
    command = [executable, "--ros-args", "-r", f"__ns:={namespace}"]
    for name, value in {"input": str(recording), "speed": 0.0, "wait_for_subscribers": 1}.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    with subprocess.Popen(command, stdout=sys.stderr) as pipeline:
        try:
            while True:
                counts = transcript.label_count, transcript.event_count
                has_exited = pipeline.poll() is not None
                rclpy.spin_once(node, timeout_sec=0.5)
                if has_exited and counts == (transcript.label_count, transcript.event_count):
                    break
        finally:
            pipeline.terminate()
    if transcript.label_count:
        transcript.print_summary()
    return pipeline.returncode


def main() -> int:
    """Run the demo."""
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path, metavar="FILE_OR_BAG")
    recording = parser.parse_args().recording
    rclpy.init(args=[])
    try:
        with tempfile.TemporaryDirectory() as directory:
            return play_recording(recording or write_walk(Path(directory, "walk.wav")))
    except (KeyboardInterrupt, ExternalShutdownException, BrokenPipeError):
        return 130
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    sys.exit(main())
