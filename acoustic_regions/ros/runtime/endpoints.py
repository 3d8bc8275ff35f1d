"""Create a node's publishers, subscriptions and services, and run their executor."""

import copy
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.validate_topic_name import validate_topic_name

from acoustic_regions.common.errors import AcousticRegionsError, SettingsError
from acoustic_regions.common.text import escape_control_characters
from acoustic_regions.ros.runtime.event_loop import EventLoop


class Endpoints:
    """Callbacks hold the event loop's lock, so a node needs no lock of its own.

    Every publisher and subscription obeys the standard `qos_overrides.*` parameters.
    """

    def __init__(self, node: Node, loop: EventLoop, overrides: Mapping[str, object]) -> None:
        self.node, self.loop = node, loop
        self._overrides = overrides
        self._error_times: dict[object, float] = {}

    def resolve_topic(self, topic: str) -> str:
        """Return the fully qualified name of `topic`, after remapping."""
        try:
            validate_topic_name(topic)
        except NameValidationException as error:
            raise SettingsError(f"{topic!r} is not a possible topic name") from error
        return str(self.node.resolve_topic_name(topic))

    def create_publisher(self, message_type: Any, topic: str, qos: QoSProfile) -> Any:
        """Return an rclpy publisher. `qos` is the default that overrides modify."""
        with self._override_qos(topic, "publisher", qos) as qos_options:
            return self.node.create_publisher(message_type, topic, **qos_options)

    def create_subscription(
        self,
        message_type: Any,
        topic: str,
        callback: Callable[[Any], None],
        qos: QoSProfile,
        *,
        locked: bool = True,
        **options: Any,
    ) -> Any:
        """Return an rclpy subscription. If `locked`, `callback` runs with the loop's lock held.

        `options` are passed to rclpy.
        """

        def call_with_lock(message: Any) -> None:
            with self.loop.lock:
                if not self.loop.stopping:
                    callback(message)

        with self._override_qos(topic, "subscription", qos) as qos_options:
            return self.node.create_subscription(
                message_type,
                topic,
                call_with_lock if locked else callback,
                **qos_options,
                **options,
            )

    def create_polled_subscription(
        self, message_type: Any, topic: str, qos: QoSProfile
    ) -> Callable[[], Iterator[Any]]:
        """Subscribe outside the executor, and return a function that yields the queued messages.

        On a high-rate topic this costs a fraction of a callback per message.
        """
        subscription = self.create_subscription(
            message_type, topic, lambda _: None, qos, callback_group=_DisabledCallbackGroup()
        )

        def take_messages() -> Iterator[Any]:
            with subscription.handle:
                while taken := subscription.handle.take_message(message_type, False):
                    yield taken[0]

        return take_messages

    def create_service(
        self, service_type: Any, name: str, handler: Callable[[Any], str | Mapping[str, Any]]
    ) -> None:
        """Offer a service whose response has the fields `success` and `message`.

        `handler(request)` returns the message, or the response's fields by name. It fails by
        raising an `AcousticRegionsError`.
        """

        def handle_request(request: Any, response: Any) -> Any:
            with self.loop.lock:
                try:
                    result = "shutting down" if self.loop.stopping else handler(request)
                    response.success = not self.loop.stopping
                except AcousticRegionsError as error:
                    result = str(error)
            for field, value in (
                {"message": result} if isinstance(result, str) else result
            ).items():
                is_text = isinstance(value, str)
                setattr(response, field, escape_control_characters(value) if is_text else value)
            self.loop.wake()  # `handler` may have queued a packet
            return response

        self.node.create_service(service_type, name, handle_request)

    def log_info(self, text: str) -> None:
        """Log `text` at INFO severity, with control characters escaped."""
        self.node.get_logger().info(escape_control_characters(text))

    def log_warning(self, text: str) -> None:
        """Log `text` at WARN severity, with control characters escaped."""
        self.node.get_logger().warning(escape_control_characters(text))

    def log_error(self, text: str, throttle_seconds: float = 0.0) -> None:
        """Log `text` at ERROR severity, unless its caller did within `throttle_seconds`."""
        caller, now = sys._getframe(1).f_code, time.monotonic()
        if now - self._error_times.get(caller, -math.inf) >= throttle_seconds:
            self._error_times[caller] = now
            self.node.get_logger().error(escape_control_characters(text))

    @contextmanager
    def run_executor(self) -> Iterator[None]:
        """Dispatch callbacks on a thread for the duration of the block, then stop the loop."""
        executor = SingleThreadedExecutor()
        executor.add_node(self.node)
        interrupt = self.node.create_guard_condition(lambda: None)

        def spin_executor() -> None:
            while not self.loop.stopping:
                executor.spin_once()

        thread = self.loop.start_thread(spin_executor)
        try:
            yield
        finally:
            self.loop.stop()
            interrupt.trigger()
            thread.join()
            executor.shutdown()

    @contextmanager
    def _override_qos(self, topic: str, role: str, qos: QoSProfile) -> Iterator[dict[str, Any]]:
        """Yield rclpy's QoS arguments for an endpoint whose `role` is publisher or subscription.

        Only overridden policies become parameters. A declared default would also apply to any
        later endpoint on `topic`, whatever its own `qos`.
        """
        prefix = f"qos_overrides.{self.resolve_topic(topic)}.{role}."
        overrides = {key: value for key, value in self._overrides.items() if key.startswith(prefix)}
        try:
            for name, value in overrides.items():
                if not self.node.has_parameter(name):
                    self.node.declare_parameter(name, value, ignore_override=True)
            policies = [QoSPolicyKind[name.removeprefix(prefix).upper()] for name in overrides]
            # rclpy writes the overrides into the profile, which other endpoints share.
            yield {
                "qos_profile": copy.copy(qos),
                "qos_overriding_options": QoSOverridingOptions(policies),
            }
        except Exception as error:  # rclpy raises a different type for each kind of bad value
            if not overrides:
                raise
            raise SettingsError(f"invalid QoS override in {overrides}: {error}") from error


class _DisabledCallbackGroup(MutuallyExclusiveCallbackGroup):
    """Keeps its entities out of the executor's wait set."""

    def can_execute(self, entity: object) -> bool:
        return False
