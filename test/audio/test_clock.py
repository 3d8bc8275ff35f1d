import itertools

import numpy as np
import pytest

from acoustic_regions.audio.clock import ARRIVAL_JITTER_NS, SampleClock
from acoustic_regions.audio.pcm import EncodedPcm, get_encoding

RATE = 1000
ENCODING = get_encoding("U8", RATE, 1)
EPOCH_NS = 1_700_000_000 * 10**9


def run_clock(times, frame_count, tolerance_ns=0, clock=None):
    """Push a packet of `frame_count` milliseconds at each of `times`, in seconds."""
    clock, data, packets = clock or SampleClock(), bytes(frame_count), []
    for time in times:
        packets += clock.push(
            EncodedPcm(data, ENCODING, 0, EPOCH_NS + round(time * 1e9)), tolerance_ns
        )
    return packets + clock.flush()


def list_gaps(packets):
    """Return the packet index and the frame count of each gap."""
    steps = (b.first_frame - a.first_frame - a.frame_count for a, b in itertools.pairwise(packets))
    return [(index, step) for index, step in enumerate(steps, 1) if step]


def get_times(packets):
    return np.array([packet.stamp_ns - EPOCH_NS for packet in packets]) / 1e9


@pytest.mark.parametrize("ppm", [-100, 100])
def test_stamp_error_stays_under_50_ms_over_a_month_of_drift(ppm):
    # Long packets keep the test fast, and only increase the drift between two corrections.
    rng, count = np.random.default_rng(0), 31 * 86_400 // 60
    true_times = np.arange(count) * 60 * (1 + ppm * 1e-6)
    packets = run_clock(true_times + rng.uniform(0, 0.02, count), 60_000, ARRIVAL_JITTER_NS)
    assert np.abs(get_times(packets) - true_times).max() < 0.05
    assert not list_gaps(packets)


@pytest.mark.parametrize("ppm", [-100, 100])
def test_stamps_are_evenly_spaced_despite_drift_and_stalls(ppm):
    rng, true_times = np.random.default_rng(0), np.arange(36_000) * 0.1 * (1 + ppm * 1e-6)
    count = len(true_times)
    stalls = np.where(rng.random(count) < 0.002, rng.uniform(0.1, 3, count), 0)
    arrivals = np.maximum.accumulate(true_times + rng.exponential(0.003, count) + stalls)
    packets = run_clock(arrivals, 100, ARRIVAL_JITTER_NS)
    assert np.abs(get_times(packets) - true_times).max() < 0.05
    assert np.abs(np.diff(get_times(packets)) - 0.1).max() < 0.005
    assert not list_gaps(packets)


@pytest.mark.parametrize("frame_count", [10, 32, 100])
@pytest.mark.parametrize("jitter", [0.001, 0.01, 0.03])
def test_jitter_creates_no_gap(frame_count, jitter):
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(0, jitter, 1000)
        assert not list_gaps(run_clock(np.arange(1000) * frame_count / RATE + noise, frame_count))


def test_bursts_create_no_gap():
    assert not list_gaps(run_clock(np.ceil(np.arange(1, 3000) / 25) * 0.25, 10))


def test_faster_than_real_time_input_keeps_its_stamps_and_has_no_gap():
    times = np.arange(500) * 0.01
    packets = run_clock(times, 100, ARRIVAL_JITTER_NS)
    assert not list_gaps(packets)
    assert np.abs(get_times(packets) - times).max() < 0.6


@pytest.mark.parametrize("frame_count", [10, 100])
@pytest.mark.parametrize("lost", [[1], [300], [300, 302, 305], list(range(300, 500)), [998]])
def test_index_skips_the_frames_of_each_lost_packet(frame_count, lost):
    received, clock = np.delete(np.arange(1000), lost), SampleClock()
    packets = run_clock(received * frame_count / RATE, frame_count, clock=clock)
    assert [packet.first_frame for packet in packets] == list(received * frame_count)
    assert clock.lost_chunks == len(lost)


@pytest.mark.parametrize("seed", range(5))
def test_loss_is_detected_under_jitter(seed):
    received = np.delete(np.arange(300), 200)
    times = received * 0.1 + np.random.default_rng(seed).normal(0, 0.01, len(received))
    ((index, frame_count),) = list_gaps(run_clock(times, 100))
    assert index == 200
    assert 60 < frame_count < 120


@pytest.mark.parametrize("jump", [-3, -1e6, 1e9])
def test_clock_adjustment_skips_one_frame_and_counts_no_loss(jump):
    times, clock = np.arange(100) * 0.1 + np.repeat([0, jump], 50), SampleClock()
    packets = run_clock(times, 100, clock=clock)
    assert list_gaps(packets) == [(50, 1)]
    np.testing.assert_allclose(get_times(packets), times, rtol=0, atol=1e-5)
    assert clock.lost_chunks == 0


def test_interruption_of_any_length_is_a_counted_gap():
    clock = SampleClock()
    packets = run_clock([0, 0.1], 100, clock=clock)
    clock.mark_interruption()
    packets += run_clock([0.2, 0.3], 100, clock=clock)
    assert list_gaps(packets) == [(2, 1)]
    assert clock.lost_chunks == 1
