"""The verbs and the nodes, measured as whole processes with a warm numba cache."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.inputs import DURATIONS, FILE_FORMATS, HOUR, WAV, InputCache
from benchmarks.speed.table import print_memory, print_overhead, print_speedup
from benchmarks.speed.timing import Command, measure_best_costs

_DIRECTORY = Path(__file__).parent
_PROGRAM = [sys.executable, "-m", "acoustic_regions"]
_IMPORT_NUMPY = [sys.executable, "-c", "import numpy"]
_PLAIN_SCRIPT = "the plain script"
_TRAINING_CLIP_COUNT = 40
# Its other measurements run in real time for 20 minutes.
_LIVE_OPTIONS = ("--seconds", "30", "--only", "cpu", "poses", "start")


def _build_command(inputs: InputCache, verb: str, *arguments: object) -> Command:
    return [*_PROGRAM, verb, *arguments, "--out", inputs.output_directory]


def _build_reader_command(path: Path) -> Command:
    return [sys.executable, _DIRECTORY / "plain_reader.py", path]


def _run_command(command: Command) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def compare_label_with_plain_script(inputs: InputCache) -> None:
    cases = [("5 s", WAV), *(("an hour", file_format) for file_format in FILE_FORMATS)]
    for duration, file_format in cases:
        seconds = DURATIONS[duration]
        path = inputs.get_file(seconds, file_format)
        script = [
            sys.executable,
            _DIRECTORY / "plain_script.py",
            path,
            inputs.get_centroids(),
            os.devnull,
        ]
        # The first round of the first case also fills both programs' numba caches.
        cost, script_cost = measure_best_costs(
            _build_command(inputs, "label", path), script, rounds=2 if seconds == HOUR else 3
        )
        work = f"`label`, {duration} of {file_format}"
        print_speedup(work, cost.cpu_seconds, _PLAIN_SCRIPT, script_cost.cpu_seconds)
        if seconds == HOUR:
            print_memory(work, cost, _PLAIN_SCRIPT, script_cost)


def compare_bag_with_wav(inputs: InputCache) -> None:
    model = inputs.output_directory / "full_model"
    _run_command(
        _build_command(inputs, "label", inputs.get_synthetic_walk(), "--save-model", model)
    )
    listing = _run_command([*_PROGRAM, "regions", model]).splitlines()
    region_count = sum(line.lstrip()[:1].isdigit() for line in listing)
    cost, wav_cost = measure_best_costs(
        _build_command(inputs, "label", inputs.get_motion_bag(HOUR), "--model", model),
        _build_command(inputs, "label", inputs.get_file(HOUR)),
    )
    work = f"`label`, an hour's bag with odometry and TF at 50 Hz, {region_count} regions known"
    print_overhead(work, cost.cpu_seconds, "the WAV, with a fresh model", wav_cost.cpu_seconds)


def measure_verbs(inputs: InputCache) -> None:
    for duration, seconds in DURATIONS.items():
        path = inputs.get_file(seconds)
        verbs = ("footsteps", "speech", "report", "label --batch")
        commands = [_build_command(inputs, *verb.split(), path) for verb in verbs]
        baseline, *costs = measure_best_costs(
            _build_reader_command(path), *commands, rounds=1 if seconds == HOUR else 2
        )
        for verb, cost in zip(verbs, costs, strict=True):
            print_overhead(
                f"`{verb}`, {duration}", cost.cpu_seconds, "decoding", baseline.cpu_seconds
            )
        _measure_model_verbs(inputs, duration, seconds)


def _measure_model_verbs(inputs: InputCache, duration: str, seconds: int) -> None:
    directory, bag = inputs.output_directory / str(seconds), inputs.get_motion_bag(seconds)
    directory.mkdir(parents=True)
    model, truth, policy = directory / "model", directory / "truth.csv", directory / "policy.yaml"
    truth.write_text(f"start,end,label\n0,{seconds},hall\n")
    policy.write_text("unnamed: 50%\ndeaf: 25%\n")
    commands = {
        "label --save-model": _build_command(inputs, "label", bag, "--save-model", model),
        "evaluate": [
            *_PROGRAM,
            "evaluate",
            inputs.output_directory / f"{bag.name}.regions.csv",
            truth,
        ],
        "regions": [*_PROGRAM, "regions", model],
        "mask": _build_command(inputs, "mask", model, policy),
    }
    baseline, *costs = measure_best_costs(_IMPORT_NUMPY, *commands.values(), rounds=1)
    for verb, cost in zip(commands, costs, strict=True):
        work = f"`{verb}`, {duration} with poses"
        print_overhead(work, cost.cpu_seconds, "importing NumPy", baseline.cpu_seconds)


def measure_training(inputs: InputCache) -> None:
    hour, directory = inputs.get_file(HOUR), inputs.output_directory
    walking, other = (
        [clip.path for clip in clips[:: max(1, len(clips) // _TRAINING_CLIP_COUNT)]][
            :_TRAINING_CLIP_COUNT
        ]
        for clips in map(inputs.corpus.list_clips, ("footsteps", "sounds"))
    )
    train_footsteps = [*_PROGRAM, "train-footsteps", "--walking", *walking, "--other", *other]
    label, vocabulary, detection, training = measure_best_costs(
        _build_command(inputs, "label", hour),
        [*_PROGRAM, "train-vocabulary", hour, "--out", directory / "vocabulary"],
        _build_command(inputs, "footsteps", *walking, *other),
        [*train_footsteps, "--out", directory / "footsteps.npz"],
        rounds=1,
    )
    print_overhead(
        "`train-vocabulary`, an hour", vocabulary.cpu_seconds, "`label`", label.cpu_seconds
    )
    work = f"`train-footsteps`, {len(walking)} walking and {len(other)} other clips"
    print_overhead(work, training.cpu_seconds, "`footsteps`", detection.cpu_seconds)


def measure_nodes(inputs: InputCache) -> None:
    """Replay an hour through `pipeline` at full speed, and then run `benchmarks.live`."""
    if not importlib.util.find_spec("rclpy"):
        print("\nThe nodes are skipped: they need ROS 2 and the built package.")
        return
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    path = inputs.get_file(HOUR)
    replay = [sys.executable, "-m", "acoustic_regions.ros.main", "pipeline", "--ros-args"]
    replay += ["-r", "__ns:=/benchmark", "-p", f"input:={path}", "-p", "speed:=0.0"]
    commands = [_build_command(inputs, verb, path) for verb in ("label", "footsteps", "speech")]
    cost, *verb_costs = measure_best_costs(replay, *commands, rounds=1)
    verb_seconds = sum(verb_cost.cpu_seconds for verb_cost in verb_costs)
    baseline = "`label`, `footsteps` and `speech`"
    print_overhead("replay through `pipeline`, an hour", cost.cpu_seconds, baseline, verb_seconds)
    print(flush=True)
    subprocess.run([sys.executable, "-m", "benchmarks.live", *_LIVE_OPTIONS], check=True)


def measure_scaling(inputs: InputCache) -> None:
    """Measure ten hours, a large bag of small messages, and two workers."""
    hour = inputs.get_file(HOUR)
    paths = hour, inputs.get_file(10 * HOUR), inputs.get_image_bag()
    one, ten, images = measure_best_costs(
        *(_build_command(inputs, "label", path) for path in paths), rounds=1
    )
    print_overhead("`label`, ten hours", ten.cpu_seconds, "one hour", one.cpu_seconds)
    print_memory("`label`, ten hours", ten, "one hour", one)
    work = "`label`, an hour's bag of 10 ms messages and images"
    print_overhead(work, images.cpu_seconds, "the WAV", one.cpu_seconds)
    serial = _build_command(inputs, "label", *[hour] * 8)
    parallel_cost, serial_cost = measure_best_costs([*serial, "--jobs", 2], serial, rounds=1)
    work = "`label --jobs 2`, eight hours, wall time"
    print_speedup(work, parallel_cost.wall_seconds, "`--jobs 1`", serial_cost.wall_seconds)
