"""Score the footstep detector on recordists that it was not trained on.

folds       equal error rate, recall and false alarms on five-second clips, cross-validated
holdout     the same on the ten recordists outside the folds: run it once, after all tuning
ablation    equal error rate with some features held constant, on the folds
paper       the paper's comparison, on the folds
latency     steps until a detection starts, and seconds until it ends, on the folds
continuous  detections by the shipped model with nobody walking
rebuild     replace the shipped model and its credits with the ensemble of the folds

Brackets hold 95% intervals, from resampling whole recordists. Exits 1 if a goal is missed.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.cli.train_footsteps import write_credits
from acoustic_regions.common.arrays import Array
from acoustic_regions.common.errors import AcousticRegionsError
from acoustic_regions.footsteps.classifier.noise_floor import CHANNEL_COUNT, SIMILARITY_CHANNELS
from acoustic_regions.footsteps.classifier.windows import FEATURE_NAMES
from acoustic_regions.footsteps.detection import Detection
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.footsteps.front_end import BLOCK_SAMPLES, FrontEnd
from acoustic_regions.footsteps.model import SHIPPED_PATH, FootstepModel, load_model
from acoustic_regions.footsteps.training import trainer
from acoustic_regions.footsteps.training.augmentation import generate_clips
from acoustic_regions.footsteps.training.fit_scores import fit_scores
from acoustic_regions.footsteps.training.sources import FOLD_COUNT
from benchmarks import footsteps_sounds as sounds
from benchmarks.corpus import Corpus, compute_rms
from benchmarks.footsteps_paper import METHODS
from benchmarks.footsteps_trials import (
    BACKGROUND_LABELS,
    HELD_OUT,
    Splits,
    Trial,
    compute_equal_error_rate,
    cut_clips,
    draw_bootstrap_indices,
    format_interval,
)

# The maximum equal error rate, the minimum recall, and the maximum false alarm rate.
GOALS = {"clean": (0.04, 0.80, 0.02), "room": (0.09, 0.70, 0.02), "robot": (0.12, 0.60, 0.02)}
MIN_FRACTION_WITHIN_FOUR_STEPS = 0.8
DEFAULT_CASES = ("folds", "ablation", "paper", "latency", "continuous")
CASES = (*DEFAULT_CASES, "holdout", "rebuild")

# Each ablation holds constant the window features whose names have these prefixes.
_ABLATIONS = {
    "likelihood ratio, F1 and F2": ("likelihood ratio", "F1", "F2"),
    "every feature but the frame network's": tuple(
        name for name in FEATURE_NAMES if not name.startswith(("frame", "masking", "log contrast"))
    ),
    "frame network": ("frame",),
    "masking and contrast": ("masking", "log contrast"),
}
_MACHINES_PER_KIND, _MACHINE_SECONDS = 10, 30


class Benchmark:
    """Each `run_` method prints its figures and yields the goals that it missed."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.splits, self._seed = Splits(corpus), seed

    def create_rng(self, purpose: str) -> Generator:
        """Return an independent generator, so that no case's result depends on another case."""
        return np.random.default_rng([self._seed, *purpose.encode()])

    @cached_property
    def cross_fit(self) -> trainer.CrossFit:
        rng = self.create_rng("training")
        return trainer.fit_folds(generate_clips(self.splits.read_sources(), rng), rng)

    @cached_property
    def models(self) -> list[FootstepModel]:
        """For each split, a model whose stages, scores and thresholds were fitted without it."""
        cross_fit, models = self.cross_fit, []
        ensemble, _ = cross_fit.build_model()
        for index, fold in enumerate(cross_fit.folds):
            kept = [n for n, info in enumerate(cross_fit.infos) if info.fold != index]
            fit = fit_scores(
                [cross_fit.features[n] for n in kept], [cross_fit.infos[n] for n in kept]
            )
            models.append(replace(ensemble, **vars(fold), weights=fit.weights))
        return [*models, ensemble]

    @cached_property
    def fold_trials(self) -> dict[str, list[Trial]]:
        return self._create_trials(range(FOLD_COUNT))

    def _create_trials(self, splits: Sequence[int]) -> dict[str, list[Trial]]:
        rng = self.create_rng("trials")
        return {
            condition: [t for n in splits for t in self.splits.create_trials(condition, n, rng)]
            for condition in GOALS
        }

    def run_folds(self) -> Iterator[str]:
        return self._report_trials(self.fold_trials)

    def run_holdout(self) -> Iterator[str]:
        return self._report_trials(self._create_trials([HELD_OUT]))

    def _report_trials(self, conditions: dict[str, list[Trial]]) -> Iterator[str]:
        for condition, trials in conditions.items():
            results = _score_trials(trials, self.models)
            figures = _compute_figures(*results)
            resampled = [
                _compute_figures(*(column[indices] for column in results))
                for indices in draw_bootstrap_indices(trials, self.create_rng("bootstrap"))
            ]
            eer, recall, false_alarms = map(format_interval, figures, np.transpose(resampled))
            print(f"{condition:6} eer {eer}  recall {recall}  false alarms {false_alarms}")
            is_walking, _, detected = results
            errors = Counter(
                trials[n].recording.label for n in np.flatnonzero(detected & ~is_walking)
            )
            print(f"       of {is_walking.sum()} and {(~is_walking).sum()};", errors.most_common())
            excess = np.subtract(figures, GOALS[condition]) * (1, -1, 1)
            for name in np.array(["eer", "recall", "false alarms"])[excess > 0]:
                yield f"{condition} {name}"

    def run_ablation(self) -> Iterator[str]:
        means = np.concatenate(self.cross_fit.features).mean(axis=0)
        for name, prefixes in _ABLATIONS.items():
            models = [_hold_features_constant(model, prefixes, means) for model in self.models]
            for condition, trials in self.fold_trials.items():
                is_walking, scores, _ = _score_trials(trials, models)
                eer = compute_equal_error_rate(is_walking, scores)
                print(f"{name:38} {condition:6} eer {eer:.3f}")
        yield from ()

    def run_paper(self) -> Iterator[str]:
        rng = self.create_rng("paper")
        clips = islice(generate_clips(self.splits.read_sources(), rng), trainer.GAIT_CLIP_COUNT)
        examples = list(trainer.compute_examples(clips))
        gaits = [
            [method.fit(*trainer.select_observations(examples, fold), rng) for method in METHODS]
            for fold in range(FOLD_COUNT)
        ]
        for condition, trials in self.fold_trials.items():
            is_walking, scores = np.array([trial.is_walking for trial in trials]), []
            for trial in trials:
                observations = FrontEnd().push(trial.samples).observations
                pairs = zip(METHODS, gaits[trial.split], strict=True)
                scores.append([method.score_clip(gait, observations) for method, gait in pairs])
            for method, column in zip(METHODS, np.transpose(scores), strict=True):
                eer = compute_equal_error_rate(is_walking, column)
                print(f"{condition:6} {method.name:28} eer {eer:.3f}")
        yield from ()

    def run_latency(self) -> Iterator[str]:
        """Each walk is preceded and followed by a background that is 30 dB below it."""
        rng, step_counts, release_seconds = self.create_rng("latency"), [], []
        background = self.splits.list_backgrounds()[0].read()
        for fold in range(FOLD_COUNT):
            for _, clip in cut_clips(self.splits.list_recordings("footsteps", fold)):
                walk = np.pad(clip, (2 * RATE, 4 * RATE))
                steps = _find_loudness_peaks(walk)
                samples = 0.01 * sounds.add_background(walk, background, 30, rng)
                detections = _detect_footsteps(samples, self.models[fold])
                if ends := [each.end for each in detections if each.detected]:
                    step_counts.append(np.sum(steps < ends[0]))
                    release_seconds.append((ends[-1] + BLOCK_SAMPLES - steps[-1]) / RATE)
        fractions = {n: np.mean(np.array(step_counts) <= n) for n in (3, 4, 5)}
        text = ", ".join(f"{n} steps {fraction:.2f}" for n, fraction in fractions.items())
        print(f"of {len(step_counts)} detected walks, detected within {text}")
        median, maximum = np.median(release_seconds), max(release_seconds)
        print(f"ended after the last step: median {median:.2f} s, maximum {maximum:.2f} s")
        if fractions[4] < MIN_FRACTION_WITHIN_FOUR_STEPS:
            yield "detection within four steps"

    def run_rebuild(self) -> Iterator[str]:
        self.models[HELD_OUT].save(SHIPPED_PATH)
        recordings = self.splits.list_fold_recordings()
        write_credits(SHIPPED_PATH, [(each.credit, each.licence) for each in recordings])
        yield from ()

    def run_continuous(self) -> Iterator[str]:
        model, rng = load_model(), self.create_rng("continuous")
        backgrounds = self.splits.list_backgrounds()
        audio = {k: [c.read() for c in backgrounds if c.label == k] for k in BACKGROUND_LABELS}
        for name, synthesize in sounds.MACHINES.items():
            audio[name] = [synthesize(_MACHINE_SECONDS, rng) for _ in range(_MACHINES_PER_KIND)]
            for n in range(_MACHINES_PER_KIND):
                reverberant = sounds.add_reverberation(audio[name][n], rng)
                background = backgrounds[n % len(backgrounds)].read()
                audio[name].append(sounds.add_background(reverberant, background, 10, rng))
        for name, streams in audio.items():
            results = [_detect_footsteps(0.02 * s / compute_rms(s), model) for s in streams]
            count = sum(np.sum(np.diff([0, *(d.detected for d in each)]) > 0) for each in results)
            maximum = max((d.score for each in results for d in each), default=0)
            minutes = sum(map(len, streams)) / RATE / 60
            print(f"{name:10} {count} detections in {minutes:.1f} min, highest score {maximum:.2f}")
            if count:
                yield f"detections in {name}"


def _detect_footsteps(samples: Array, model: FootstepModel) -> list[Detection]:
    return FootstepDetector(model=model).push(Chunk(samples.astype(np.float32), 0, 0))


def _score_trials(trials: list[Trial], models: list[FootstepModel]) -> tuple[Array, Array, Array]:
    """Return each trial's class, its highest score, and whether it has a detection."""
    results = [_detect_footsteps(trial.samples, models[trial.split]) for trial in trials]
    return (
        np.array([trial.is_walking for trial in trials]),
        np.array([max(each.score for each in detections) for detections in results]),
        np.array([any(each.detected for each in detections) for detections in results]),
    )


def _compute_figures(is_walking: Array, scores: Array, detected: Array) -> tuple[float, ...]:
    eer = compute_equal_error_rate(is_walking, scores)
    return eer, detected[is_walking].mean(), detected[~is_walking].mean()


def _hold_features_constant(
    model: FootstepModel, prefixes: tuple[str, ...], means: Array
) -> FootstepModel:
    """Return `model` with these features at their `means`. F1 and F2 are network inputs too."""
    columns = [n for n, name in enumerate(FEATURE_NAMES) if name.startswith(prefixes)]
    weights, input_layer = model.weights.copy(), model.frame_network.input.copy()
    weights[:, -1] += weights[:, columns] @ means[columns]
    weights[:, columns] = 0
    if "F1" in prefixes:
        for channel in SIMILARITY_CHANNELS:
            input_layer[:, :, channel:-1:CHANNEL_COUNT] = 0
    network = replace(model.frame_network, input=input_layer)
    return replace(model, weights=weights, frame_network=network)


def _find_loudness_peaks(samples: Array) -> Array:
    """Return the approximate sample indices of the steps, independently of the detector."""
    power = ndimage.uniform_filter1d(np.square(np.diff(samples), dtype=np.float64), RATE // 20)
    levels = 10 * np.log10(np.maximum(power, power.max() * 1e-6))
    return signal.find_peaks(levels, levels.max() - 20, distance=0.35 * RATE, prominence=5)[0]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"default: {' '.join(DEFAULT_CASES)}")
    parser.add_argument("--corpus", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    cases = args.cases or DEFAULT_CASES
    try:
        benchmark = Benchmark(Corpus(args.corpus), args.seed)
        missed = [goal for case in cases for goal in getattr(benchmark, f"run_{case}")()]
    except AcousticRegionsError as error:
        sys.exit(f"error: {error}")
    print(f"short: {'; '.join(missed)}" if missed else "all goals met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
