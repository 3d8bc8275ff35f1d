"""Score and time the speech detector beside Silero VAD, on the held-out part of a corpus.

pip install onnxruntime && pip install --no-deps silero-vad
python -m benchmarks.speech --corpus CORPUS
"""

import argparse
import io
import time
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter, oaconvolve
from sklearn.metrics import roc_auc_score

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.speech.detector import SpeechDetector
from benchmarks.corpus import Clip, Corpus
from benchmarks.simulation.signals import extend_stationary, set_level
from benchmarks.speech_model import split_corpus

_SCENE_SECONDS, _VOICE_START, _VOICE_END = 30, 12, 20
# Seconds at which a scene is scored. The first 1 s of the voice and the 3 s after it are not.
_SPEECH_TIMES = np.arange(_VOICE_START + 1, _VOICE_END + 1)
_OTHER_TIMES = np.r_[1 : _VOICE_START + 1, _VOICE_END + 3 : _SCENE_SECONDS + 1]
_SNRS_DB = (-5, 0, 5, 10)
_MACHINE_DB = -6
_SILERO_HOP, _SILERO_CONTEXT, _SILERO_BATCH_FRAMES = 512, 64, 512
# Silero scores 32 ms frames. Its score here is their mean over the last 1 s, which bridges pauses.
_SILERO_MEAN_FRAMES = 31


@dataclass(frozen=True)
class Scene:
    samples: Floats
    snr_db: int


class Silero:
    """Silero VAD's two ONNX models on one thread, without the package's PyTorch wrappers."""

    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.inter_op_num_threads = options.intra_op_num_threads = 1
        package = distribution("silero-vad")
        self.name = f"Silero VAD {package.version}"
        self._streaming, self._batched = (
            onnxruntime.InferenceSession(package.locate_file(f"silero_vad/data/{name}"), options)
            for name in ("silero_vad.onnx", "silero_vad_16k_sequence.onnx")
        )

    def run_streaming(self, samples: Floats) -> Array:
        state, rate, probabilities = np.zeros((2, 1, 128), np.float32), np.array(RATE), []
        for frame in self._cut_frames(samples):
            inputs = {"input": frame[None], "state": state, "sr": rate}
            probability, state = self._streaming.run(None, inputs)
            probabilities.append(probability.item())
        return np.array(probabilities)

    def run_batched(self, samples: Floats) -> Array:
        frames, batches = self._cut_frames(samples), []
        hidden = cell = np.zeros((1, 1, 128), np.float32)
        for first in range(0, len(frames), _SILERO_BATCH_FRAMES):
            inputs = {"input": frames[first:][:_SILERO_BATCH_FRAMES], "h": hidden, "c": cell}
            probabilities, hidden, cell = self._batched.run(["speech_probs", "hn", "cn"], inputs)
            batches.append(probabilities.ravel())
        return np.concatenate(batches)

    def compute_scores(self, samples: Floats, times: Array) -> Array:
        window = np.full(_SILERO_MEAN_FRAMES, 1 / _SILERO_MEAN_FRAMES)
        return lfilter(window, 1, self.run_batched(samples))[times * RATE // _SILERO_HOP - 1]

    @staticmethod
    def _cut_frames(samples: Floats) -> Floats:
        padded = np.pad(samples, (_SILERO_CONTEXT, 0))
        return sliding_window_view(padded, _SILERO_CONTEXT + _SILERO_HOP)[::_SILERO_HOP].copy()


def run_detector(samples: Floats, times: Array) -> Array:
    """Return the (2, times) score and decision that a subscriber holds at `times`, in seconds."""
    detections = SpeechDetector().push(Chunk(samples.astype(np.float32), 0, 0))
    ends, *values = np.array([(each.end, each.score, each.detected) for each in detections]).T
    return np.array(values)[:, np.searchsorted(ends, times * RATE, "right") - 1]


def mix_scene(clips: list[Clip], snr_db: int, rng: np.random.Generator) -> Scene:
    """Return a room with a fan and a motor, and a reverberant voice at `snr_db` over all three."""

    def draw_samples(*kinds):
        candidates = [clip for clip in clips if clip.kind in kinds]
        return candidates[rng.integers(len(candidates))].read()

    def draw_excerpt(seconds, *kinds):
        samples = draw_samples(*kinds)
        return samples[rng.integers(len(samples) - seconds * RATE + 1) :][: seconds * RATE]

    samples = set_level(draw_excerpt(_SCENE_SECONDS, "city", "long"), 0)
    for kind in ("fan", "motor"):
        samples += set_level(extend_stationary(draw_samples(kind), len(samples), rng), _MACHINE_DB)
    samples = set_level(samples, 0)
    voice = draw_excerpt(_VOICE_END - _VOICE_START, "speech")
    voice = oaconvolve(voice, draw_samples("impulse_response"))[: len(voice)]
    samples[_VOICE_START * RATE : _VOICE_END * RATE] += set_level(voice, snr_db)
    return Scene(samples, snr_db)


def resample_through_8khz(samples: Floats) -> Floats:
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def encode_as_mp3(samples: Floats) -> Floats:
    """Return `samples` after a round trip through MP3 at 24 kbit/s."""
    file = io.BytesIO()
    options = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.9}
    soundfile.write(file, samples, RATE, **options)
    file.seek(0)
    return soundfile.read(file, dtype="float32")[0]


def print_accuracy(scenes: list[Scene], silero: Silero) -> None:
    times = np.r_[_SPEECH_TIMES, _OTHER_TIMES]
    is_speech = np.tile(np.isin(times, _SPEECH_TIMES), (len(scenes), 1))
    snrs_db = np.array([[scene.snr_db] for scene in scenes])

    def print_scores(name, scores, detected):
        recalls = [detected[is_speech & (snrs_db == snr_db)].mean() for snr_db in _SNRS_DB]
        auc = roc_auc_score(is_speech.ravel(), scores.ravel())
        figures = [auc, detected[~is_speech].mean(), detected[is_speech].mean(), *recalls]
        print(f"| {name} |", " | ".join(f"{figure:.3f}" for figure in figures), "|", flush=True)

    print("| | AUC | false alarms | recall |", *(f"at {snr_db} dB |" for snr_db in _SNRS_DB))
    sources = {"16 kHz": np.asarray, "8 kHz": resample_through_8khz, "MP3": encode_as_mp3}
    false_alarm_rates = {}
    for name, degrade in sources.items():
        outputs = np.array([run_detector(degrade(scene.samples), times) for scene in scenes])
        print_scores(name, outputs[:, 0], outputs[:, 1])
        false_alarm_rates[name] = outputs[:, 1][~is_speech].mean()
    scores = np.array([silero.compute_scores(scene.samples, times) for scene in scenes])
    threshold = np.quantile(scores[~is_speech], 1 - false_alarm_rates["16 kHz"])
    print_scores(f"{silero.name}, at the same false alarms", scores, scores > threshold)


def print_unmixed_rates(clips: list[Clip]) -> None:
    """Print the fraction of time detected in the meetings, and in each class of other sounds."""
    decisions = defaultdict(list)
    for clip in clips:
        if clip.kind in ("conversation", "sounds"):
            times = np.arange(1, len(clip.read()) // RATE + 1)
            decisions[clip.kind, clip.label].extend(run_detector(clip.read(), times)[1])
    for kind in ("conversation", "sounds"):
        by_label = {label: values for (each, label), values in decisions.items() if each == kind}
        rates = sorted(((np.mean(values), label) for label, values in by_label.items()))[::-1]
        total = np.concatenate(list(by_label.values()))
        highest = ", ".join(f"{label} {rate:.2f}" for rate, label in rates[:6])
        print(f"{kind}: detected in {total.mean():.3f} of {len(total)} s; highest: {highest}")


def print_speed(samples: Floats, silero: Silero) -> None:
    """Print each run's best CPU time of five rounds, in which the runs take turns."""

    def push_chunks(chunk_samples):
        detector = SpeechDetector()
        for start in range(0, len(samples), chunk_samples):
            detector.push(Chunk(samples[start : start + chunk_samples], start, 0))

    runs = {
        "ours, 100 ms chunks": lambda: push_chunks(RATE // 10),
        "ours, 16 s chunks": lambda: push_chunks(16 * RATE),
        f"{silero.name}, streaming": lambda: silero.run_streaming(samples),
        f"{silero.name}, 16 s batches": lambda: silero.run_batched(samples),
    }
    seconds = defaultdict(list)
    for name, run in [*runs.items()] * 5:
        start = time.process_time()
        run()
        seconds[name].append(time.process_time() - start)
    for name, values in seconds.items():
        print(f"{name}: {len(samples) / RATE / min(values):.0f} times real time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--scenes", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    _, clips = split_corpus(Corpus(args.corpus))
    rng, silero = np.random.default_rng(args.seed), Silero()
    scenes = [mix_scene(clips, snr_db, rng) for snr_db in np.resize(_SNRS_DB, args.scenes)]
    print_accuracy(scenes, silero)
    print_unmixed_rates(clips)
    print_speed(np.concatenate([scene.samples for scene in scenes[:4]]), silero)


if __name__ == "__main__":
    main()
