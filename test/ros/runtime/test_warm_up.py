import gc
import subprocess
import sys

import numpy as np
from numba.core.dispatcher import Dispatcher

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.transform import Transform
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.ros.runtime import warm_up
from acoustic_regions.speech.detector import SpeechDetector
from acoustic_regions.words.vocabulary import Vocabulary

DETECTOR_TYPES = [FootstepDetector, SpeechDetector]


def list_compiled_signatures():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}


def generate_drive():
    """Return 100 ms chunks, with speeds and poses, from a robot that stops and starts."""
    samples = synthetic.synthesize_walk([0, 1, 0, 2], 30)
    speed_level = np.arange(len(samples)) // (6 * RATE) % 3
    samples += speed_level * synthetic.synthesize_place(9, 120, np.random.default_rng(0))
    items = []
    for index in range(0, len(samples), RATE // 10):
        stamp_ns = index * NS_PER_SAMPLE
        items += [
            Speed(stamp_ns, 0.3 * speed_level[index]),
            Transform(stamp_ns, "map", "base_link", (index / RATE % 60 / 4, 0.0, 0.0)),
            Chunk(samples[index : index + RATE // 10], index, stamp_ns),
        ]
    return items


def list_kernels_compiled_after_warm_up():
    warm_up.run_region_model(Vocabulary.load_shipped())
    warm_up.run_position_revisit(Vocabulary.load_shipped())
    for detector_type in DETECTOR_TYPES:
        detector_type().push(warm_up.generate_noise())
    signatures, items = list_compiled_signatures(), generate_drive()
    for detector in [detector_type() for detector_type in DETECTOR_TYPES]:
        for item in items:
            if isinstance(item, Chunk):
                detector.push(item)
    labeller = Labeller()
    list(labeller.label(items))
    labeller.model.create_snapshot()
    return sorted(name for name, _ in list_compiled_signatures() - signatures)


def test_warm_up_compiles_every_kernel_of_the_live_path():
    result = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=False)
    assert result.stdout.strip() == "[]", result.stderr


if __name__ == "__main__":
    print(list_kernels_compiled_after_warm_up())
