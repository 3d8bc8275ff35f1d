import numpy as np
import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.msg import AudioChunk, Footsteps, Speech
from support import sounds
from support.ros_audio import get_stamp_ns, publish_audio, set_parameter
from support.speech import synthesize_speech

SECONDS = 24


class DetectorFixture:
    """A detector's node, alone or in `pipeline`, and a publisher of its audio."""

    def __init__(self, graph, executable, message_type, topic):
        self._graph, self._executable, self._start_seconds = graph, executable, 0
        self._messages = graph.record_topic(message_type, topic)
        graph.start(executable, audio_topic="audio", max_lag_seconds=3600)
        self._audio = graph.create_publisher(AudioChunk, "audio", subscribers=1)
        graph.wait_for_message(self._messages)

    def detect_sound(self, foreground):
        """Play `foreground` from 8 s, and silence from 21 s. Return (seconds, message) pairs."""
        samples = synthetic.synthesize_place(0, SECONDS, np.random.default_rng(0)) / 4
        samples[8 * RATE :][: len(foreground)] += foreground
        samples[21 * RATE :] = 0
        start_seconds, self._start_seconds = self._start_seconds, self._start_seconds + 100
        publish_audio(self._audio, samples, start_seconds * 10**9, start_seconds * RATE)

        def list_results():
            pairs = [(get_stamp_ns(each) / 1e9 - start_seconds, each) for each in self._messages[:]]
            return [(seconds, message) for seconds, message in pairs if 0 <= seconds <= SECONDS]

        self._graph.wait_until(
            lambda: any(seconds > 22 and not each.hearing for seconds, each in list_results())
        )
        results = [(seconds, message) for seconds, message in list_results() if seconds <= 21]
        assert 19 <= len(results) <= 30
        assert all(message.hearing for _, message in results)
        return results

    def set_threshold(self, name, value):
        return set_parameter(self._graph, self._executable, name, value)


def list_detection_times(results):
    return [seconds for seconds, message in results if message.detected]


@pytest.mark.parametrize("executable", ["pipeline", "footstep_detector"])
def test_footsteps_are_published_on_change_and_each_second(graph, executable):
    detector = DetectorFixture(graph, executable, Footsteps, "footsteps")
    steps = sounds.synthesize_footsteps(8, np.random.default_rng(0))
    results = detector.detect_sound(steps)
    times = list_detection_times(results)
    assert 8 < times[0] < 13 < times[-1] < 19
    assert all(1 < message.cadence < 3 for _, message in results if message.detected)
    assert 14 < stamp_to_ns(results[-1][1].last_step) / 1e9 < 17

    assert not detector.set_threshold("footstep_threshold", 2.0)
    assert detector.set_threshold("footstep_threshold", 0.999)
    strict_times = list_detection_times(detector.detect_sound(steps))
    assert min(strict_times, default=SECONDS) > times[0]


@pytest.mark.parametrize("executable", ["pipeline", "speech_detector"])
def test_speech_is_published_on_change_and_each_second(graph, executable):
    detector = DetectorFixture(graph, executable, Speech, "speech")
    speech = synthesize_speech(8)
    times = list_detection_times(detector.detect_sound(speech))
    assert 8 < times[0] < 10 < 15 < times[-1] < 20

    assert detector.set_threshold("speech_threshold", 0.999)
    strict_times = list_detection_times(detector.detect_sound(speech))
    assert min(strict_times, default=SECONDS) > times[0]
