import pytest

from acoustic_regions.common.errors import InputError
from acoustic_regions.ros.runtime.event_loop import EventLoop


def test_tasks_run_in_order_before_due_timer():
    loop, calls = EventLoop(), []
    loop.add_timer(1e-9, lambda: (calls.append("timer"), loop.stop()))
    loop.on_wake(lambda: calls.append("first"))
    loop.on_wake(lambda: calls.append("second"))
    loop.run()
    assert calls[-3:] == ["first", "second", "timer"]


def test_run_raises_exception_from_thread():
    def raise_error():
        raise InputError("truncated")

    loop = EventLoop()
    loop.start_thread(raise_error)
    with pytest.raises(InputError, match="truncated"):
        loop.run()


def test_wait_until_returns_when_loop_stops():
    loop = EventLoop()
    thread = loop.start_thread(lambda: loop.wait_until(lambda: False))
    loop.stop()
    thread.join(30)
    assert not thread.is_alive()
