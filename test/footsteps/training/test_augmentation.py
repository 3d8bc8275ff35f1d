import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.footsteps.training import timing
from acoustic_regions.footsteps.training.augmentation import generate_clips
from acoustic_regions.footsteps.training.sources import FOLD_COUNT, Role, Source, assign_folds
from support.sounds import synthesize_footsteps


@given(st.lists(st.lists(st.sampled_from("abcdefghij")), max_size=3))
def test_every_divisible_role_has_all_its_groups_assigned(groups_by_role):
    divisible = [set(groups) for groups in groups_by_role if len(set(groups)) >= FOLD_COUNT]
    folds = assign_folds(groups_by_role)
    assert set(folds) == set().union(*divisible)
    if divisible:
        assert {folds[group] for group in divisible[0]} == set(range(FOLD_COUNT))


def test_clips_contain_only_the_recordings_of_their_fold():
    """Each fold's recordings are one tone, an octave apart, which a change of speed keeps apart."""
    time, tones_hz = np.arange(5 * RATE) / RATE, [500, 1000, 2000, 4000]
    sources = [
        Source(np.sin(2 * np.pi * hz * time).astype(np.float32), role, str(fold), fold)
        for fold, hz in enumerate(tones_hz)
        for role in (Role.WALKING, Role.OTHER, Role.NOISE)
    ]
    octave_errors = [
        np.log2(np.abs(np.fft.rfft(samples))[1500:].argmax() / 5 + 300)
        - np.log2(tones_hz[info.fold])
        for samples, info in generate_clips(sources, np.random.default_rng(0))
        if info.calibration_weight
    ]
    assert len(octave_errors) > 200
    assert np.mean(np.abs(octave_errors) < 0.45) > 0.9  # the rest peak in a synthetic motor


def test_cadence_change_spans_running_to_slow_walking():
    rng = np.random.default_rng(0)
    walk, step_counts = synthesize_footsteps(5, rng), []
    for _ in range(30):
        clip = timing.change_cadence(walk, rng)
        assert len(clip) == timing.CLIP_SAMPLES
        step_counts.append(len(timing.find_impacts(clip)[0]))
    assert min(step_counts) <= 4
    assert max(step_counts) >= 11
