import numpy as np
import pytest

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.footsteps.front_end import FrontEnd


def test_floor_adapts_to_a_motor_that_starts_but_not_to_an_impact():
    samples = np.random.default_rng(0).normal(0, 0.001, 10 * RATE).astype(np.float32)
    samples[2 * RATE :] *= 10
    samples[8 * RATE :][: RATE // 10] *= 10
    contrast = FrontEnd().push(samples).contrast
    stationary = contrast[100:200].mean()
    assert contrast[205:230].mean() > stationary + 0.8
    assert contrast[600:800].mean() == pytest.approx(stationary, abs=0.05)
    assert contrast[803:809].mean() > stationary + 0.8
    assert contrast[830:900].mean() == pytest.approx(stationary, abs=0.1)
