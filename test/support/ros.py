"""Real nodes as processes, and a real subscriber, over DDS on loopback.

Tests take the `graph` fixture. Importing this module skips the test where ROS is missing.
"""

import fcntl
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

rclpy = pytest.importorskip("rclpy", reason="needs ROS 2: rclpy cannot be imported")
pytest.importorskip("acoustic_regions.msg", reason="needs the messages that colcon builds")

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import HistoryPolicy, QoSProfile

# Discovery stays on loopback, whatever the environment of the shell.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ.pop("ROS_DISCOVERY_SERVER", None)

KEEP_ALL_QOS = QoSProfile(history=HistoryPolicy.KEEP_ALL)
# Long enough for a cold compile on a busy machine. Only a failing test waits this long.
TIMEOUT_SECONDS = float(os.environ.get("TEST_TIMEOUT_SECONDS", "240"))


def wait_until(condition, description="a condition", seconds=TIMEOUT_SECONDS, check=lambda: None):
    """Return the first true value of `condition()`, calling `check()` between polls."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        check()
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.02)
    return value


def write_params_file(path, sections):
    """Write a ROS parameter file from a mapping of node patterns to parameters. Return `path`."""
    tree = {node: {"ros__parameters": values} for node, values in sections.items()}
    path.write_text(yaml.safe_dump(tree, sort_keys=False))
    return path


class Process:
    """A child process, with its stdout and stderr in one log file."""

    def __init__(self, command, env, log_path):
        self._log_path = log_path
        self.expected_to_end = False
        with log_path.open("w") as file:
            self.popen = subprocess.Popen(
                command, env=env, stdout=file, stderr=file, stdin=subprocess.DEVNULL
            )

    @property
    def output(self):
        return self._log_path.read_text()

    def wait(self):
        """Return the exit code."""
        self.expected_to_end = True
        return self.popen.wait(TIMEOUT_SECONDS)

    def stop(self, signal_number=signal.SIGINT):
        """Send a signal, and return the exit code."""
        self.popen.send_signal(signal_number)
        return self.wait()

    def kill(self):
        return self.stop(signal.SIGKILL)


class MessageLog(list):
    """The messages of a topic so far. `times` holds their arrival times, by `time.monotonic`."""

    def __init__(self):
        super().__init__()
        self.times = []

    def record_message(self, message):
        self.times.append(time.monotonic())
        self.append(message)


class Graph:
    """A private ROS domain and ROS_HOME, and a spinning `node` that publishes and subscribes."""

    def __init__(self, directory, exit_stack):
        self.directory, self._exit_stack = directory, exit_stack
        self.ros_home = directory / "ros_home"
        domain_id = exit_stack.enter_context(_acquire_domain_id())
        self.env = {**os.environ, "ROS_DOMAIN_ID": str(domain_id), "ROS_HOME": str(self.ros_home)}
        self._processes, self._log_indices = [], itertools.count()
        context = rclpy.Context()
        rclpy.init(args=[], context=context, domain_id=domain_id)
        exit_stack.callback(rclpy.shutdown, context=context)
        self.node = rclpy.create_node("test", context=context, start_parameter_services=False)
        exit_stack.callback(self.node.destroy_node)
        exit_stack.enter_context(_spin_in_thread(self.node, context))
        self._diagnostics = self.record_topic(DiagnosticArray, "/diagnostics")

    def start(self, executable, *ros_args, namespace="", env=None, prefix=(), **parameters):
        """Start one of the package's executables. `parameters` outrank `ros_args`."""
        name = f"{executable}.{next(self._log_indices)}"
        command = [*prefix, sys.executable, "-m", "acoustic_regions.ros.main", executable]
        command += ["--ros-args", *map(str, ros_args)]
        if namespace:
            command += ["-r", f"__ns:=/{namespace.strip('/')}"]
        if parameters:
            values = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
            path = write_params_file(self.directory / f"{name}.yaml", {"/**": values})
            command += ["--params-file", str(path)]
        return self.run(command, env, name)

    def run(self, command, env=None, name=None):
        """Start any command in this domain. It is killed when the test ends."""
        log_path = self.directory / f"{name or next(self._log_indices)}.log"
        process = Process(command, {**self.env, **(env or {})}, log_path)
        self._processes.append(process)
        self._exit_stack.callback(_terminate_process_tree, process.popen)
        return process

    def wait_until(self, condition, description="a condition", seconds=TIMEOUT_SECONDS):
        """Return the first true value of `condition()`. Fail at once if a node has crashed."""
        return wait_until(condition, description, seconds, self._check_processes)

    def record_topic(self, message_type, topic, qos=KEEP_ALL_QOS):
        """Subscribe to `topic`, and return the `MessageLog` that receives its messages."""
        log = MessageLog()
        self.node.create_subscription(message_type, topic, lambda m: log.record_message(m), qos)
        return log

    def wait_for_message(self, messages, condition=lambda message: True):
        """Return the next message of the log `messages` that meets `condition`."""
        start = len(messages)
        return self.wait_until(lambda: list(filter(condition, messages[start:])), "a message")[0]

    def create_publisher(self, message_type, topic, qos=1000, subscribers=0):
        """Return a publisher, once it has `subscribers` matched subscriptions."""
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.wait_until(lambda: publisher.get_subscription_count() >= subscribers, "subscribers")
        return publisher

    def call_service(self, service_type, service, **fields):
        """Return the response of `service` to a request with `fields`."""
        client = self.node.create_client(service_type, service)
        self.wait_until(client.service_is_ready, service)
        future = client.call_async(service_type.Request(**fields))
        self.wait_until(future.done, f"a response from {service}")
        return future.result()

    def get_parameter(self, node, name):
        """Return the value of the parameter `name` of `node`, as `ros2 param get` does."""
        (value,) = self.call_service(GetParameters, f"{node}/get_parameters", names=[name]).values
        return parameter_value_to_python(value)

    def set_parameters(self, node, **values):
        """Set `values` on `node` atomically, and return the `SetParametersResult`."""
        parameters = [Parameter(name, value=v).to_parameter_msg() for name, v in values.items()]
        service = f"{node}/set_parameters_atomically"
        return self.call_service(SetParametersAtomically, service, parameters=parameters).result

    def wait_for_status(self, name, condition=lambda status: True):
        """Return the next `DiagnosticStatus` that meets `condition`.

        `name` is `/<namespace>/<part>`, whichever process the part runs in.
        """
        namespace, _, part = name.rpartition("/")

        def select_statuses(message):
            return [
                status
                for status in message.status
                if (status.hardware_id, status.name.partition(": ")[2]) == (namespace or "/", part)
                and condition(status)
            ]

        return select_statuses(self.wait_for_message(self._diagnostics, select_statuses))[0]

    def _check_processes(self):
        for process in self._processes:
            crashed = process.popen.poll() and not process.expected_to_end
            assert not crashed, f"a node exited with {process.popen.returncode}: {process.output}"


def get_values(status):
    return {each.key: each.value for each in status.values}


@contextmanager
def create_graph(directory, show_logs=True):
    with ExitStack() as exit_stack:
        yield Graph(directory, exit_stack)
    for log_path in sorted(directory.glob("*.log")) if show_logs else ():
        print(f"--- {log_path.name}\n{log_path.read_text()}")


def _terminate_process_tree(popen):
    """Send SIGINT before SIGKILL, because a killed node leaks its shared memory segments."""
    children = []
    with suppress(psutil.NoSuchProcess):
        if popen.poll() is None:
            children = psutil.Process(popen.pid).children(recursive=True)
    popen.send_signal(signal.SIGCONT)
    popen.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        popen.wait(10)
    for process in [popen, *children]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    popen.wait()


@contextmanager
def _acquire_domain_id():
    """Yield a domain id under a file lock, so that parallel tests never share one."""
    for domain_id in range(30, 100):
        with Path(tempfile.gettempdir(), f"acoustic_regions.domain{domain_id}").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield domain_id
            return
    raise RuntimeError("domain ids 30 to 99 are all locked by other tests")


@contextmanager
def _spin_in_thread(node, context):
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    stopping, interrupt = threading.Event(), node.create_guard_condition(lambda: None)

    def spin_executor():
        while not stopping.is_set():
            executor.spin_once()

    thread = threading.Thread(target=spin_executor, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        interrupt.trigger()
        thread.join()
        executor.shutdown()
