"""Train the two networks of `acoustic_regions.regions.anomalies`.

python -m benchmarks.events.train --corpus CORPUS --out acoustic_regions/data
"""

import argparse
import csv
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.anomalies.network import BAND_GROUP_COUNT, BandNetwork, NetworkInput
from acoustic_regions.regions.anomalies.observation import Observation
from acoustic_regions.regions.anomalies.persistent import WINDOW_DOCUMENTS, PersistentModel
from acoustic_regions.regions.anomalies.profiles import RegionProfiles
from acoustic_regions.regions.anomalies.transient import TransientModel
from acoustic_regions.settings.regions import RegionSettings
from benchmarks.events.scenes import Scene, SceneGenerator
from benchmarks.events.splits import load_corpus

# The log odds that map to the default `event_threshold`, chosen on simulated drives.
THRESHOLD_LOG_ODDS = {"transient": 1.6, "persistent": 1.4}
BAND_UNITS, HIDDEN_UNITS = 24, 32
BATCH_SIZE = 256
LEARNING_RATE = 0.008
WEIGHT_DECAY = 0.15


@dataclass
class Examples:
    """A training set. Easy negatives are subsampled, and weighted to make up for it."""

    rows: list[tuple[Array, Floats, bool, float]] = field(default_factory=list)

    def add_example(self, features: NetworkInput, is_anomaly: bool, weight: float = 1.0) -> None:
        self.rows.append((features.bands.astype(np.float16), features.context, is_anomaly, weight))

    def stack_rows(self) -> list[Array]:
        """Return the bands, contexts, targets and weights."""
        return [np.array(column) for column in zip(*self.rows, strict=True)]


def collect_examples(scene: Scene, examples: dict[str, Examples], rng: Generator) -> None:
    """Run the models over `scene`, excluding its true anomalies from what they learn."""
    transient, persistent = TransientModel(RegionProfiles()), PersistentModel()
    changed_counts = np.convolve(scene.is_changed, np.ones(WINDOW_DOCUMENTS))
    levels_db = np.maximum(scene.transient_db, np.r_[-np.inf, scene.transient_db[:-1] - 3])
    for index, speed in enumerate(scene.speeds.tolist()):
        observation = Observation(
            scene.features[index],
            None if math.isnan(speed) else speed,
            Position("map", *scene.positions[index].tolist()),
            int(scene.regions[index]),
            scene.is_changed[index] or scene.transient_db[index] > -5,
        )
        if index and scene.is_changed[index - 4 : index].tolist() == [True, False, False, False]:
            transient.restart_recent()
        if (features := transient.push(observation)) is None:
            continue
        seconds = scene.transient_seconds[index]
        if 0.6 < seconds < 3 and levels_db[index] > -2:
            weight = scene.transient_costs[index] * min((levels_db[index] + 3) / 10, 1.5)
            examples["transient"].add_example(features, True, weight)
        elif not (seconds or scene.is_changed[max(index - 3, 0) : index + 1].any()):
            weight = 1 if features.bands[:, 2:6].max() > 11 else 8
            if rng.random() * weight < 1 and not scene.is_ambiguous[index]:
                examples["transient"].add_example(features, False, weight)

        persistent.push(observation, transient.closest)
        is_changed = scene.is_changed[index] and changed_counts[index] >= WINDOW_DOCUMENTS - 2
        is_example = is_changed or (changed_counts[index] <= 2 and index % 2)
        if is_example and (features := persistent.compute_features()) is not None:
            examples["persistent"].add_example(features, is_changed, 0.5 if is_changed else 1)


def initialize_network(example: NetworkInput, rng: Generator) -> BandNetwork:
    band_count, channel_count = example.bands.shape
    pooled_size = (BAND_GROUP_COUNT + 1) * BAND_UNITS + len(example.context)

    def draw_weights(*shape: int) -> Floats:
        return rng.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)

    return BandNetwork(
        draw_weights(BAND_UNITS, channel_count),
        np.zeros((band_count, BAND_UNITS), np.float32),
        draw_weights(HIDDEN_UNITS, pooled_size),
        np.zeros((1, HIDDEN_UNITS), np.float32),
        draw_weights(HIDDEN_UNITS),
        np.full(1, -2, np.float32),
    )


def run_batch(network: BandNetwork, bands: Array, contexts: Floats) -> list[Floats]:
    """Return the activations of `network`, each with a leading axis for the examples."""
    examples = map(NetworkInput, bands.astype(np.float32), contexts)
    layers = zip(*map(network.compute_activations, examples), strict=True)
    return [np.array(layer, np.float32) for layer in layers]


def compute_gradients(
    network: BandNetwork, bands: Array, contexts: Floats, targets: Array, weights: Array
) -> list[Floats]:
    """Return the gradient of the weighted mean log loss, in the order of the network's fields."""
    band_inputs, band_units, pooled, hidden_units, outputs = run_batch(network, bands, contexts)
    count, band_count, unit_count = band_units.shape
    output_errors = ((expit(outputs) - targets) * weights / count).astype(np.float32)
    hidden_errors = np.outer(output_errors, network.output_weights) * (hidden_units > 0)
    pooled_size = (BAND_GROUP_COUNT + 1) * unit_count
    pooled_errors = hidden_errors @ network.hidden_weights[:, :pooled_size]
    pooled_errors = pooled_errors.reshape(count, -1, unit_count)
    group_size = band_count // BAND_GROUP_COUNT
    band_errors = (pooled_errors[:, :-1] / group_size).repeat(group_size, axis=1)
    is_maximum = band_units == pooled[:, None, pooled_size - unit_count : pooled_size]
    band_errors += is_maximum * pooled_errors[:, -1:]
    band_errors *= band_units > 0
    return [
        band_errors.reshape(-1, unit_count).T @ band_inputs.reshape(count * band_count, -1),
        band_errors.sum(axis=0),
        hidden_errors.T @ pooled,
        hidden_errors.sum(axis=0, keepdims=True),
        output_errors @ hidden_units,
        output_errors.sum(keepdims=True),
    ]


def fit_network(examples: list[Array], epoch_count: int, rng: Generator) -> BandNetwork:
    """Minimize the log loss with RMSprop, momentum and decoupled weight decay."""
    bands, contexts, targets, _ = examples
    network = initialize_network(NetworkInput(bands[0], contexts[0]), rng)
    parameters = list(vars(network).values())
    moments = [np.zeros((2, *parameter.shape), np.float32) for parameter in parameters]
    order = np.concatenate([rng.permutation(len(targets)) for _ in range(epoch_count)])
    batches = np.array_split(order, len(order) // BATCH_SIZE)
    for step, indices in enumerate(batches, 1):
        gradients = compute_gradients(network, *(column[indices] for column in examples))
        rate = LEARNING_RATE * min(step / 50, 1.01 - step / len(batches))
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            scale = np.sqrt(square / (1 - 0.99**step)) + 1e-7
            parameter -= rate * (mean / scale + WEIGHT_DECAY * parameter)
    return network


def calibrate_network(
    network: BandNetwork, examples: list[Array], threshold_log_odds: float
) -> BandNetwork:
    """Rescale the output to log surprise: 1 for the median normal document, 4 at the threshold."""
    bands, contexts, targets, weights = (column[::15] for column in examples)
    outputs = run_batch(network, bands, contexts)[-1]
    median = np.median(outputs[~targets].repeat(weights[~targets].astype(int)))
    slope = math.log(RegionSettings().event_threshold) / (threshold_log_odds - median)
    return replace(
        network,
        output_weights=(network.output_weights * slope).astype(np.float32),
        output_bias=((network.output_bias - median) * slope).astype(np.float32),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="output directory")
    parser.add_argument("--scenes", type=int, default=1300)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    rng = np.random.default_rng(options.seed)
    generator = SceneGenerator(load_corpus(options.corpus, "tuning"), rng)
    examples = {name: Examples() for name in THRESHOLD_LOG_ODDS}
    for _ in range(options.scenes):
        collect_examples(generator.generate_scene(), examples, rng)
    for name, threshold_log_odds in THRESHOLD_LOG_ODDS.items():
        arrays = examples.pop(name).stack_rows()
        network = fit_network(arrays, options.epochs, rng)
        network = calibrate_network(network, arrays, threshold_log_odds)
        network.save(options.out / f"{name}_anomalies.npz")
    credits = {(clip.credit, clip.licence) for clip in generator.list_clips()}
    with (options.out / "anomalies.credits.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("credit", "licence"), *sorted(credits)])


if __name__ == "__main__":
    main()
