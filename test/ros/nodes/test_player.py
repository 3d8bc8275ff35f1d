import signal

import numpy as np
import pytest
import soundfile

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import RATE
from acoustic_regions.msg import AcousticWords, AudioChunk
from support import bags
from support.ros_audio import wait_for_diagnostic, wait_for_value


def test_player_waits_for_a_subscriber_and_paces_exact_samples(graph, tmp_path):
    pcm = bags.to_pcm16(synthetic.synthesize_walk([0], 8))
    soundfile.write(tmp_path / "a.wav", pcm, RATE)
    process = graph.start("player", input=tmp_path / "a.wav", speed=4)
    wait_for_diagnostic(graph, "/player", "waiting")
    chunks = graph.record_topic(AudioChunk, "audio")
    assert process.wait() == 0
    graph.wait_until(lambda: chunks and not chunks[-1].samples, "the end of the replay")
    assert np.array_equal(np.concatenate([chunk.samples for chunk in chunks]), pcm / 32768)
    assert chunks.times[-1] - chunks.times[0] > 1


def test_replay_to_a_stalled_node_loses_nothing_with_a_writer_history_of_400(graph, tmp_path):
    seconds = 600  # 1,200 messages
    soundfile.write(tmp_path / "a.wav", np.tile(synthetic.synthesize_walk([0], 10), 60), RATE)
    words = graph.record_topic(AcousticWords, "acoustic_words")
    features = graph.start("features")
    graph.wait_for_message(words)
    chunks = graph.record_topic(AudioChunk, "audio")
    override = ["-p", "qos_overrides./audio.publisher.depth:=400"]
    player = graph.start(
        "player", *override, input=tmp_path / "a.wav", speed=0, wait_for_subscribers=2
    )
    graph.wait_until(lambda: chunks)
    features.popen.send_signal(signal.SIGSTOP)
    played_seconds = [-1, wait_for_value(graph, "/player", "played_seconds")]
    while played_seconds[-1] > played_seconds[-2]:
        played_seconds.append(wait_for_value(graph, "/player", "played_seconds"))
    assert played_seconds[-1] < seconds
    features.popen.send_signal(signal.SIGCONT)
    assert player.wait() == 0
    graph.wait_until(lambda: any(message.end > (seconds - 1) * RATE for message in words))
    documents = [message for message in words if message.end > message.start]
    assert [each.start for each in documents] == [0, *(each.end for each in documents[:-1])]
