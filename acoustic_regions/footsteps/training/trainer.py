"""Train or adapt a footstep model by cross-fitting.

Each fold's clips are scored by an EDHMM and networks that were fitted to the other folds. The
logistic scores and thresholds are fitted to those out-of-fold results, because the networks are
overconfident on their training clips. The final networks are the ensembles of the folds' members.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.random import Generator

from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.footsteps.alignment.gait import Gait
from acoustic_regions.footsteps.classifier.frame_network import FrameNetwork, FrameScorer
from acoustic_regions.footsteps.classifier.step_network import StepNetwork
from acoustic_regions.footsteps.classifier.window_features import MIN_STEP_COUNT
from acoustic_regions.footsteps.classifier.windows import WindowAligner, Windows
from acoustic_regions.footsteps.front_end import Frames, FrontEnd
from acoustic_regions.footsteps.model import FootstepModel
from acoustic_regions.footsteps.training import fit_gait
from acoustic_regions.footsteps.training.augmentation import Clip, ClipInfo, Label
from acoustic_regions.footsteps.training.fit_frame_network import fit_frame_network
from acoustic_regions.footsteps.training.fit_scores import ScoreFit, fit_scores
from acoustic_regions.footsteps.training.fit_step_network import fit_step_network
from acoustic_regions.footsteps.training.sources import FOLD_COUNT

GAIT_CLIP_COUNT = 800
"""The EDHMM has few parameters, and is fitted to this many clips at most."""

Example = tuple[Frames, ClipInfo]


@dataclass(frozen=True)
class FoldModel:
    """The stages that were fitted without one fold."""

    gait: Gait
    step_network: StepNetwork
    frame_network: FrameNetwork


@dataclass(frozen=True)
class CrossFit:
    """The models of all folds, and each clip's out-of-fold window features."""

    base: FootstepModel | None
    gait: Gait
    folds: list[FoldModel]
    infos: list[ClipInfo]
    features: list[Floats]
    min_step_count: int

    def build_model(self) -> tuple[FootstepModel, ScoreFit]:
        """Return the ensemble of all folds, and its out-of-fold recall and false alarm rate."""
        scores = fit_scores(self.features, self.infos, self.base.weights if self.base else None)
        step_network = StepNetwork.average_members([fold.step_network for fold in self.folds])
        if self.base:
            step_network = StepNetwork.average_members([step_network, self.base.step_network])
        frame_network = FrameNetwork.join_members([fold.frame_network for fold in self.folds])
        stages = self.gait, step_network, frame_network
        return FootstepModel(*stages, scores.weights, self.min_step_count), scores


def compute_examples(clips: Iterable[Clip]) -> Iterator[Example]:
    """Yield the frames of each of `clips`."""
    front_end = FrontEnd()
    for samples, info in clips:
        front_end.reset()
        yield front_end.push(samples), info


def select_observations(
    examples: Sequence[Example], excluded_fold: int | None
) -> tuple[list[Floats], Floats]:
    """Return the observations of each walk, and a subsample of those of other sounds."""
    kept = [(frames.observations, i.label) for frames, i in examples if i.fold != excluded_fold]
    walks = [rows for rows, label in kept if label is Label.WALKING]
    return walks, np.concatenate([rows[::4] for rows, label in kept if label is Label.OTHER])


def fit_folds(clips: Iterable[Clip], rng: Generator, base: FootstepModel | None = None) -> CrossFit:
    """Cross-fit to `clips`, which are in random order. With `base`, adapt that model."""
    examples = compute_examples(clips)
    first = list(islice(examples, GAIT_CLIP_COUNT))
    durations = fit_gait.create_uniform_durations(fit_gait.PEAK_FRAMES, fit_gait.GAP_FRAMES)
    *gaits, final_gait = (
        base.gait if base else fit_gait.fit_gait(*select_observations(first, fold), durations, rng)
        for fold in (*range(FOLD_COUNT), None)
    )
    infos: list[ClipInfo] = []
    windows: list[Windows] = []
    inputs: list[Array] = []
    for frames, info in chain(first, examples):
        infos.append(info)
        windows.append(WindowAligner(gaits[info.fold]).push(frames))
        inputs.append(frames.network_inputs.astype(np.float16))

    folds = []
    for fold, gait in enumerate(gaits):
        kept = [n for n, info in enumerate(infos) if info.fold != fold]
        labels = [infos[n].label for n in kept]
        step_network = fit_step_network([windows[n] for n in kept], labels, rng)
        frame_network = fit_frame_network(
            [inputs[n] for n in kept], [infos[n] for n in kept], rng, _get_base_member(base, fold)
        )
        folds.append(FoldModel(gait, step_network, frame_network))

    min_step_count = base.min_step_count if base else MIN_STEP_COUNT
    step_networks = [fold.step_network for fold in folds]
    if base:
        step_networks = [StepNetwork.average_members([n, base.step_network]) for n in step_networks]
    features = []
    for info, clip_windows, clip_inputs in zip(infos, windows, inputs, strict=True):
        scorer = FrameScorer(folds[info.fold].frame_network)
        frame_features = scorer.push(clip_inputs.astype(np.float32))
        rows = clip_windows.compute_features(step_networks[info.fold], frame_features)
        features.append(rows[clip_windows.step_counts >= min_step_count])
    return CrossFit(base, final_gait, folds, infos, features, min_step_count)


def _get_base_member(base: FootstepModel | None, fold: int) -> FrameNetwork | None:
    """Return the member of `base` that `fold` fine-tunes. A format-1 model has none."""
    if base is None or fold >= len(base.frame_network.input):
        return None
    return FrameNetwork(*(layer[fold : fold + 1] for layer in base.frame_network.layers))
