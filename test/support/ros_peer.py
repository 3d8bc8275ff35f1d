"""A driver or a label subscriber as a process, for a network namespace other than the test's."""

import json
import signal
import sys
import time

import rclpy
from rclpy.signals import SignalHandlerOptions

from acoustic_regions.msg import AcousticRegion, AudioChunk
from support.ros_audio import Driver, create_sender, get_stamp_ns


def print_label(label):
    fields = {"status": label.status, "region": label.region, "stamp_ns": get_stamp_ns(label)}
    print(json.dumps(fields | {"received_ns": time.time_ns()}), flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(sys.argv[1])
    if sys.argv[1] == "driver":
        Driver(create_sender(node.create_publisher(AudioChunk, "audio", 100))).run()
    else:
        node.create_subscription(AcousticRegion, "acoustic_region", print_label, 100)
        rclpy.spin(node)
