"""The QoS profiles of the nodes' topics."""

from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy

RELIABLE = QoSProfile(depth=10)
"""Reliable and volatile."""

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""A late subscriber receives the last message."""

ANY_PUBLISHER = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
"""A subscription that matches both reliable and best-effort publishers."""

STREAM = QoSProfile(depth=400)
"""A publisher that never blocks. Fast DDS 2.14.6 and 3.2.4 cap a writer's history at this depth."""

WHOLE_STREAM = QoSProfile(history=HistoryPolicy.KEEP_ALL)
"""A subscription that overwrites nothing: while it is full, a replay's publisher waits."""

TF = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Deep, because many publishers share `tf` and an overflow also drops the rarest transform."""

TF_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""The profile of tf2's static listener."""
