"""Run days of synthetic audio through the live stages, and show that nothing grows.

The first place is given a name, and the robot comes back to it at the end of each hour of touring.
Every other place on a tour is new. For the second quarter of the run it stays in one place, whose
sound slowly turns into another, and never visits the named one.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import psutil

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, Chunk
from acoustic_regions.audio.synthetic import synthesize_place
from acoustic_regions.common.arrays import Floats
from acoustic_regions.regions.model import RegionModel
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.extractor import WordExtractor
from acoustic_regions.words.vocabulary import Vocabulary

VISIT_SECONDS = 40
HOME, DRIFT_FROM, DRIFT_TO = range(3)


@dataclass(frozen=True)
class Hour:
    cpu_seconds: float
    """In the stages alone."""
    resident_mb: float
    regions: int
    ids: int
    recognised: bool | None
    """Whether the named region was, or None during the parked hours."""


def run_hours(hours: int, hour_seconds: int = 3600, max_regions: int = 64) -> Iterator[Hour]:
    model = RegionModel(Vocabulary.load_shipped(), RegionSettings(max_regions=max_regions))
    extractor, rng = WordExtractor(model.vocabulary), np.random.default_rng(0)
    new_kinds, index = count(DRIFT_TO + 1), 0
    visit_count, parked_hours = hour_seconds // VISIT_SECONDS, range(hours // 4, hours // 4 * 2)

    def generate_visits(hour: int) -> Iterator[Floats]:
        if hour in parked_hours:
            before, after = (
                synthesize_place(kind, VISIT_SECONDS, rng) for kind in (DRIFT_FROM, DRIFT_TO)
            )
            for visit in range(visit_count):
                fraction = (hour - parked_hours.start + visit / visit_count) / len(parked_hours)
                yield np.roll((1 - fraction) * before + fraction * after, rng.integers(len(before)))
            return
        for visit in range(visit_count):
            is_home = visit == visit_count - 1 or not index
            yield synthesize_place(HOME if is_home else next(new_kinds), VISIT_SECONDS, rng)

    for hour in range(hours):
        cpu_seconds = 0.0
        for samples in generate_visits(hour):
            started = time.process_time()
            for document in extractor.push(Chunk(samples, index, index * NS_PER_SAMPLE)):
                (label,) = model.step(document).live
            cpu_seconds += time.process_time() - started
            if not index:
                model.catalog.set_name(label.region, "home")
            index += len(samples)
        yield Hour(
            cpu_seconds,
            psutil.Process().memory_info().rss / 1e6,
            len(model.catalog.regions),
            model.catalog.next_id,
            None if hour in parked_hours else model.catalog.get_name(label.region) == "home",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=48, help="at least 8")
    hours = []
    print("hour  CPU s   MB  regions   ids  home recognised")
    for number, hour in enumerate(run_hours(max(8, parser.parse_args().hours)), 1):
        hours.append(hour)
        print(
            f"{number:4} {hour.cpu_seconds:6.2f} {hour.resident_mb:4.0f} {hour.regions:8} "
            f"{hour.ids:5}  {'-' if hour.recognised is None else hour.recognised}",
            flush=True,
        )
    # The first hour compiles the kernels and fills the catalog.
    early, late = hours[1 : len(hours) // 4], hours[-len(hours) // 4 :]
    cost = np.median([h.cpu_seconds for h in late]) / np.median([h.cpu_seconds for h in early])
    memory = max(h.resident_mb for h in late) / max(h.resident_mb for h in early)
    print(f"last quarter over first: cost {cost:.2f}, memory {memory:.2f}")
    sys.exit(not (hours[-1].recognised and cost < 1.25 and memory < 1.1))


if __name__ == "__main__":
    main()
