"""Audio and words for the nodes under test, published as a driver or `features` would."""

import threading
import time
from array import array
from contextlib import contextmanager

import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.msg import AcousticRegion, AcousticWords, AudioChunk
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.ros.transport.stamps import build_header
from acoustic_regions.ros.transport.words_topic import build_words_message
from acoustic_regions.words.extractor import WordExtractor
from acoustic_regions.words.vocabulary import Vocabulary
from support.ros import get_values

DEAF_TIMEOUT_NS = 2_000_000_000
CHUNK_SAMPLES = RATE // 10


def is_ok(label):
    return label.status == AcousticRegion.OK


def is_deaf(label):
    return label.status == AcousticRegion.DEAF


def is_muted(label):
    return label.status == AcousticRegion.MUTED


def is_in(region):
    return lambda label: label.region == region


def get_stamp_ns(message):
    return stamp_to_ns(message.header.stamp)


def assert_deaf_after_fault(graph, labels, inject_fault):
    """Assert that DEAF is stamped within two seconds of the return of `inject_fault()`."""
    graph.wait_for_message(labels, is_ok)
    start_index = len(labels)
    inject_fault()
    fault_ns = time.time_ns()
    label = graph.wait_until(lambda: next(filter(is_deaf, labels[start_index:]), None), "DEAF")
    assert label.region == -1
    assert get_stamp_ns(label) - fault_ns < DEAF_TIMEOUT_NS


def wait_for_value(graph, part, key, condition=lambda value: True):
    """Return the next diagnostic value `key` of `part`, as a float, that meets `condition`."""
    status = graph.wait_for_status(part, lambda status: condition(float(get_values(status)[key])))
    return float(get_values(status)[key])


def wait_for_diagnostic(graph, part, text):
    """Return the next status of `part` whose message contains `text`."""
    return graph.wait_for_status(part, lambda status: text in status.message)


def set_parameter(graph, node_name, name, value):
    """Do what `ros2 param set` does, and return whether the node accepted `value`."""
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    response = graph.call_service(
        SetParameters, f"{node_name}/set_parameters", parameters=parameters
    )
    return response.results[0].successful


def add_alarm(samples, start_seconds, seconds, frequency_hz=3000):
    """Add a tone to `samples` in place, about 25 dB above their typical level."""
    tone = np.sin(2 * np.pi * frequency_hz * np.arange(seconds * RATE) / RATE)
    samples[start_seconds * RATE :][: len(tone)] += 40 * np.median(np.abs(samples)) * tone
    return samples


def build_audio_message(samples, index, stamp_ns, rate=RATE):
    return AudioChunk(
        header=build_header(stamp_ns),
        sample_rate=rate,
        index=index,
        samples=array("f", np.asarray(samples, np.float32).tobytes()),
    )


def publish_audio(publisher, samples, start_ns, start_index=0, chunk_samples=CHUNK_SAMPLES):
    """Publish all of `samples` without pacing."""
    for offset in range(0, len(samples), chunk_samples):
        chunk, stamp_ns = samples[offset:][:chunk_samples], start_ns + offset * NS_PER_SAMPLE
        publisher.publish(build_audio_message(chunk, start_index + offset, stamp_ns))


class Driver:
    """Calls `send(samples, index, stamp_ns)` in real time. `send` may be replaced meanwhile."""

    def __init__(self, send, kind=0):
        self.send = send
        self.stop_event = threading.Event()
        self._samples = synthetic.synthesize_place(kind, 30, np.random.default_rng(0))

    def run(self):
        start_time, start_ns, index = time.monotonic(), time.time_ns(), 0
        while not self.stop_event.wait(
            start_time + (index + CHUNK_SAMPLES) / RATE - time.monotonic()
        ):
            samples = self._samples[index % len(self._samples) :][:CHUNK_SAMPLES]
            self.send(samples, index, start_ns + index * NS_PER_SAMPLE)
            index += CHUNK_SAMPLES


@contextmanager
def run_driver(send, kind=0):
    """Run a `Driver` on a thread for the duration of the block."""
    driver = Driver(send, kind)
    thread = threading.Thread(target=driver.run, daemon=True)
    thread.start()
    try:
        yield driver
    finally:
        driver.stop_event.set()
        thread.join()


def create_sender(publisher):
    """Return a `send` function that publishes `AudioChunk` messages."""
    return lambda *chunk: publisher.publish(build_audio_message(*chunk))


def save_one_region_model(directory):
    """Save a model that has learned the sound of a `Driver` as region 0."""
    labeller = Labeller()
    list(labeller.label([Chunk(synthetic.synthesize_walk([0], 60, seed=99), 0, 0)]))
    labeller.save(ModelDirectory(directory))
    return directory


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


class WordsSource:
    """Publishes the documents of one continuous stream, stamped from zero, without pacing."""

    def __init__(self, graph, topic="acoustic_words"):
        self._graph = graph
        self._extractor, self._index = WordExtractor(Vocabulary.load_shipped()), 0
        self._rng = np.random.default_rng(0)
        self.publisher = graph.create_publisher(AcousticWords, topic, subscribers=1)

    def synthesize_audio(self, kind, seconds):
        return synthetic.synthesize_place(kind, seconds, self._rng)

    def build_messages(self, samples):
        chunk = Chunk(samples, self._index, self._index * NS_PER_SAMPLE)
        self._index = chunk.end
        documents = self._extractor.push(chunk)
        return [build_words_message(Packet(document), 0) for document in documents]

    def label_audio(self, samples, labels):
        """Publish the documents of `samples`, and return the label of the last."""
        messages, start_index = self.build_messages(samples), len(labels)
        for message in messages:
            self.publisher.publish(message)
        stamp = messages[-1].header.stamp
        return self._graph.wait_until(
            lambda: [label for label in labels[start_index:] if label.header.stamp == stamp],
            "the label of the last document",
        )[0]
