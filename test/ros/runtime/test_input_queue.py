import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.ros.runtime.compiler import Compiler
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.runtime.event_loop import EventLoop
from acoustic_regions.ros.runtime.input_queue import InputQueue
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.settings.nodes import LagSettings

CHUNK_COUNT = 10


def run_slow_handler(*, during_warm_up=False, replayed=False):
    """Queue chunks that take 0.5 s to handle, with `max_lag_seconds` at 0.2.

    Return the number handled, and the queue's health.
    """
    loop, packets, warm_up_done = EventLoop(), [], threading.Event()
    context = SimpleNamespace(
        loop=loop,
        compiler=Compiler(loop, print),
        simulated=False,
        get_time_ns=time.time_ns,
        get_settings=lambda _: LagSettings(max_lag_seconds=0.2),
    )
    queue = InputQueue(context)
    queue.start(lambda packet: (packets.append(packet), time.sleep(0.05)), warm_up_done.wait)

    def send_chunks():
        if not during_warm_up:
            warm_up_done.set()
            loop.wait_until(lambda: queue.is_ready)
            has_run = threading.Event()
            with loop.lock:
                loop.on_wake(has_run.set)
            loop.wake()
            has_run.wait()
        for index in range(CHUNK_COUNT):
            chunk = Chunk(np.ones(1600, np.float32), index * 1600, index * 10**8)
            queue.put(Packet(chunk, replayed=replayed))
        warm_up_done.set()
        loop.wait_until(lambda: queue.is_empty)
        loop.stop()

    loop.start_thread(send_chunks)
    loop.run()
    return len(packets), queue.statistics.merge_health(Health(Level.OK, "hearing"))


def test_slow_handler_sheds_stale_chunks_with_a_warning():
    handled_count, health = run_slow_handler()
    assert handled_count < CHUNK_COUNT
    assert (health.level, health.values["gaps"]) == (Level.WARN, 0)
    assert health.values["shed_seconds"] == pytest.approx((CHUNK_COUNT - handled_count) / 10)


@pytest.mark.parametrize("option", ["during_warm_up", "replayed"])
def test_backlog_from_warm_up_or_replay_is_not_shed(option):
    handled_count, health = run_slow_handler(**{option: True})
    assert (handled_count, health.level) == (CHUNK_COUNT, Level.OK)
