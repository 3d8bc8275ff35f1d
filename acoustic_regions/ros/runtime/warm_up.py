"""Run temporary stages on noise, so that every kernel is compiled before real audio needs it."""

from dataclasses import replace

import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.anomalies.transient import sum_levels
from acoustic_regions.regions.model import RegionModel
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import Document
from acoustic_regions.words.extractor import WordExtractor
from acoustic_regions.words.vocabulary import Vocabulary

_NOISE_SECONDS = 5
_ODOMETRY_PERIOD_NS = 100_000_000
# The revisited path is this many times the noise's documents, which are this far apart.
_PATH_REPEAT_COUNT, _PATH_STEP_METRES = 4, 0.4


def generate_noise() -> Chunk:
    """Return enough white noise to fill the buffers of any stage."""
    return Chunk(np.random.default_rng(0).random(_NOISE_SECONDS * RATE, np.float32) - 0.5, 0, 0)


def extract_documents(vocabulary: Vocabulary, chunk: Chunk) -> list[Document]:
    """Return the documents of `chunk`, with odometry at a constant speed."""
    extractor = WordExtractor(vocabulary)
    for stamp_ns in range(0, _NOISE_SECONDS * 10**9, _ODOMETRY_PERIOD_NS):
        extractor.push_speed(Speed(stamp_ns, 0.5))
    return extractor.push(chunk)


def run_region_model(vocabulary: Vocabulary) -> None:
    """Learn white and high-pass noise as two regions, and revisit the first."""
    model, noise = RegionModel(vocabulary, RegionSettings()), generate_noise()
    white = extract_documents(vocabulary, noise)
    high_pass = extract_documents(vocabulary, replace(noise, samples=np.diff(noise.samples, 4)))
    for documents, position in (white, None), (high_pass, Position("map", 0.0, 0.0)), (white, None):
        for index, document in enumerate(documents * 2):
            model.step(replace(document, start=index, end=index + 1), position)
        model.create_snapshot()
        model.settle_all()
    sum_levels(np.zeros(2))  # called from Python only once an event starts


def run_position_revisit(vocabulary: Vocabulary) -> None:
    """Drive one path twice, for the kernels that compare a position with its earlier visits."""
    model = RegionModel(vocabulary, RegionSettings())
    documents = extract_documents(vocabulary, generate_noise()) * _PATH_REPEAT_COUNT
    for _ in range(2):
        for index, document in enumerate(documents):
            document = replace(document, start=index * RATE, end=(index + 1) * RATE)
            model.step(document, Position("map", index * _PATH_STEP_METRES, 0.0))
        model.settle_all()
