"""Score the events of simulated drives with a fan, a motor and speech, after the first lap.

alarms   two-second alarming sounds, 6 dB above everything else, without a pose
faults   on the last lap, two rooms hold a new steady sound 3 dB above the typical room, with a pose
ringing  one siren or bell for 90 s, 10 dB above everything else; half of the drives have a pose
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import signal

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Floats
from acoustic_regions.evaluation.truth import Span
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.labels import Anomaly, AnomalyKind
from acoustic_regions.settings.regions import RegionSettings
from benchmarks.corpus import SPLITS, Corpus, compute_rms
from benchmarks.events.scenes import EMERGENCY_LABELS
from benchmarks.events.splits import load_corpus
from benchmarks.scoring import stream_items
from benchmarks.simulation import signals
from benchmarks.simulation.drives import Drive, simulate_drive
from benchmarks.simulation.scenarios import CASES

MAX_DELAY_SECONDS = 3
RINGING_SECONDS = 90
FAULT_LABELS = {"chainsaw", "clock_alarm", "engine", "pouring_water", "siren", "washing_machine"}


@dataclass(frozen=True)
class Report:
    """The final state of an anomaly, and the time at which its onset was reported."""

    seconds: float
    anomaly: Anomaly

    @property
    def duration(self) -> float:
        return (self.anomaly.end - self.anomaly.start) / RATE

    def falls_within(self, span: Span) -> bool:
        return span.start <= self.seconds <= span.end + MAX_DELAY_SECONDS


def draw_sound(corpus: Corpus, labels: set[str], rng: Generator) -> Floats:
    clips = [clip for clip in corpus.list_clips("sounds") if clip.label in labels]
    return clips[rng.integers(len(clips))].read()


def mix_sound(drive: Drive, sound: Floats, start: float, rms: float) -> Span:
    drive.samples[round(start * RATE) :][: len(sound)] += sound * (rms / compute_rms(sound))
    return Span(start, start + len(sound) / RATE, "")


def mix_above_background(drive: Drive, sound: Floats, start: float, level_db: float) -> Span:
    background_rms = compute_rms(drive.samples[round(start * RATE) :][: len(sound)])
    return mix_sound(drive, sound, start, background_rms * signals.to_amplitude(level_db))


def list_room_revisits(drive: Drive) -> list[Span]:
    """Return the visits after the first lap, except those to the corridor, which is room 0."""
    return [v for v in drive.visits if v.start >= drive.first_lap_seconds and v.label != "0"]


def add_alarms(drive: Drive, corpus: Corpus, rng: Generator) -> list[Span]:
    spans = []
    for visit in list_room_revisits(drive):
        sound = draw_sound(corpus, EMERGENCY_LABELS | {"dog", "door_wood_knock"}, rng)
        energy = np.cumsum(sound**2)
        loudest = sound[np.argmax(energy[2 * RATE :] - energy[: -2 * RATE]) :][: 2 * RATE]
        spans.append(
            mix_above_background(drive, loudest, rng.uniform(visit.start, visit.end - 2), 6)
        )
    return spans


def add_faults(drive: Drive, corpus: Corpus, rng: Generator) -> list[Span]:
    last_visits = list({visit.label: visit for visit in list_room_revisits(drive)}.values())
    spans = []
    for index in rng.permutation(len(last_visits))[:2]:
        visit = last_visits[index]
        length = int((visit.end - visit.start) * RATE) - 1
        sound = signals.extend_stationary(draw_sound(corpus, FAULT_LABELS, rng), length, rng)
        sound *= signal.windows.tukey(length, 4 * RATE / length)
        spans.append(
            mix_sound(drive, sound, visit.start, signals.ROOM_RMS * signals.to_amplitude(3))
        )
    return spans


def add_ringing(drive: Drive, corpus: Corpus, rng: Generator) -> list[Span]:
    sound = np.trim_zeros(draw_sound(corpus, {"clock_alarm", "siren"}, rng))
    start = drive.first_lap_seconds + rng.uniform(0, 60)
    return [mix_above_background(drive, np.resize(sound, RINGING_SECONDS * RATE), start, 10)]


ADD_SOUNDS = {"alarms": add_alarms, "faults": add_faults, "ringing": add_ringing}


def collect_reports(drive: Drive, settings: RegionSettings) -> list[Report]:
    updates = list(Labeller(settings).label(stream_items(drive)))
    onsets = [event.end / RATE for update in updates for event in update.events]
    finals = [anomaly for update in updates for anomaly in update.anomalies if anomaly.ended]
    reports = [Report(*pair) for pair in zip(onsets, finals, strict=True)]
    return [report for report in reports if report.seconds > drive.first_lap_seconds]


def is_detected(case: str, reports: list[Report]) -> bool:
    """Judge the `reports` that fall within one added sound."""
    if case == "ringing":
        return len(reports) == 1 and abs(reports[0].duration - RINGING_SECONDS) <= 10
    return any(case == "alarms" or each.anomaly.kind == AnomalyKind.PERSISTENT for each in reports)


def measure_case(case: str, corpus: Corpus, options: argparse.Namespace) -> str:
    detections, false_durations, seconds = [], [], 0.0
    for index in range(options.drives):
        rng = np.random.default_rng([options.seed, index])
        has_pose = case == "faults" or (case == "ringing" and index % 2 == 1)
        drive = simulate_drive(replace(CASES["robot"], has_pose=has_pose), corpus, rng)
        spans = ADD_SOUNDS[case](drive, corpus, rng)
        reports = collect_reports(drive, RegionSettings(event_threshold=options.threshold))
        detections += [is_detected(case, [r for r in reports if r.falls_within(s)]) for s in spans]
        false_durations += [r.duration for r in reports if not any(map(r.falls_within, spans))]
        seconds += drive.visits[-1].end - drive.first_lap_seconds
    return (
        f"{case:8} sounds {len(detections)}  recall {np.mean(detections):.2f}  "
        f"false per hour {len(false_durations) * 3600 / seconds:.1f}  "
        f"false time {sum(false_durations) / seconds:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--cases", nargs="+", choices=ADD_SOUNDS, default=list(ADD_SOUNDS))
    parser.add_argument("--corpus", type=Path, required=True, help="a directory of recordings")
    parser.add_argument("--split", choices=SPLITS, default="all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--drives", type=int, default=24, help="for each case")
    parser.add_argument("--threshold", type=float, default=RegionSettings.event_threshold)
    options = parser.parse_args()
    corpus = load_corpus(options.corpus, options.split)
    for case in options.cases:
        print(measure_case(case, corpus, options), flush=True)


if __name__ == "__main__":
    main()
