"""Find footsteps in recordings. Writes DIR/<stem>.footsteps.csv and DIR/<stem>.steps.csv."""

from argparse import ArgumentParser, Namespace

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.cli.inputs import Job, add_inputs, process_inputs
from acoustic_regions.cli.options import add_settings, build_settings
from acoustic_regions.export.tables import format_seconds, format_stamp, open_csv_writer
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.settings.audio import AudioSettings, BagSettings
from acoustic_regions.settings.footsteps import FootstepSettings


def add_arguments(parser: ArgumentParser) -> None:
    """Add the verb's arguments."""
    add_inputs(parser)
    add_settings(parser, FootstepSettings, AudioSettings, BagSettings)


def run(args: Namespace) -> int:
    """Write the tables of each input."""
    return process_inputs(args, _find_footsteps)


def _find_footsteps(args: Namespace, job: Job) -> str:
    detector = FootstepDetector(build_settings(args, FootstepSettings))
    stamp_column = ["stamp"] if job.recording.is_bag else []
    columns = ["start", "end", "score", "detected", *stamp_column, "cadence"]
    walking_samples = step_count = 0
    with (
        open_csv_writer(job.get_output_path("footsteps.csv"), columns) as write_detection,
        open_csv_writer(job.get_output_path("steps.csv"), ["time", *stamp_column]) as write_step,
    ):
        for item in job.read_items():
            for detection in detector.push(item) if isinstance(item, Chunk) else ():
                row = {
                    "start": format_seconds(detection.start),
                    "end": format_seconds(detection.end),
                    "score": f"{detection.score:.5f}",
                    "detected": int(detection.detected),
                    "stamp": format_stamp(detection.stamp_ns),
                    "cadence": f"{detection.cadence_hz:.2f}",
                }
                write_detection([row[column] for column in columns])
                for step in detection.steps:
                    stamp_ns = detection.stamp_ns - (detection.end - step) * NS_PER_SAMPLE
                    stamp_cell = [format_stamp(stamp_ns)] if stamp_column else []
                    write_step([format_seconds(step), *stamp_cell])
                walking_samples += detection.detected * (detection.end - detection.start)
                step_count += len(detection.steps)
    if not step_count:
        return "no footsteps"
    return f"{step_count} steps, in {walking_samples / RATE:.1f} s of walking"
