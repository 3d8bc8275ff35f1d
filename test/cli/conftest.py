import shutil

import numpy as np
import pytest

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_walk
from support import bags
from support.command import run_successfully, write_wav


@pytest.fixture(scope="session")
def walk_wav(tmp_path_factory):
    """Places 0, 1, 2, 0 and 1, for 30 s each."""
    samples = synthesize_walk([0, 1, 2, 0, 1], 30)
    return write_wav(tmp_path_factory.mktemp("walk") / "walk.wav", samples)


@pytest.fixture(scope="session")
def short_wav(tmp_path_factory):
    """Place 3, for 6 s."""
    return write_wav(tmp_path_factory.mktemp("short") / "short.wav", synthesize_walk([3], 6))


@pytest.fixture(scope="session")
def alarm_bag(tmp_path_factory):
    """Places 0 and 1 for 30 s each, at x = t / 10 and y = 2, with an alarm from 45 to 51 s."""
    samples = synthesize_walk([0, 1], 30)
    samples[45 * RATE : 51 * RATE] += 0.5 * np.sin(2 * np.pi * 2500 * np.arange(6 * RATE) / RATE)
    poses = bags.stream_transforms(60, lambda time: (time / 10, 2.0))
    path = tmp_path_factory.mktemp("alarm") / "alarm"
    return bags.write_bag(path, bags.stream_audio(samples), poses)


@pytest.fixture(scope="session")
def _saved_model(tmp_path_factory, walk_wav):
    directory = tmp_path_factory.mktemp("saved")
    run_successfully("label", walk_wav, "--out", directory, "--save-model", directory / "model")
    return directory / "model"


@pytest.fixture
def model(_saved_model, tmp_path):
    """A private copy of the model of `walk_wav`."""
    return shutil.copytree(_saved_model, tmp_path / "model")
