"""Find when someone is talking in recordings. Writes DIR/<stem>.speech.csv."""

from argparse import ArgumentParser, Namespace

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.cli.inputs import Job, add_inputs, process_inputs
from acoustic_regions.cli.options import add_settings, build_settings
from acoustic_regions.export.tables import format_seconds, format_stamp, open_csv_writer
from acoustic_regions.settings.audio import AudioSettings, BagSettings
from acoustic_regions.settings.speech import SpeechSettings
from acoustic_regions.speech.detector import SpeechDetector


def add_arguments(parser: ArgumentParser) -> None:
    """Add the verb's arguments to `parser`."""
    add_inputs(parser)
    add_settings(parser, SpeechSettings, AudioSettings, BagSettings)


def run(args: Namespace) -> int:
    """Write the table of each input, and return the exit code."""
    return process_inputs(args, _write_speech_table)


def _write_speech_table(args: Namespace, job: Job) -> str:
    detector = SpeechDetector(build_settings(args, SpeechSettings))
    columns = ["start", "end", "score", "detected", *(["stamp"] if job.recording.is_bag else [])]
    speech_sample_count = 0
    with open_csv_writer(job.get_output_path("speech.csv"), columns) as write_row:
        for item in job.read_items():
            for detection in detector.push(item) if isinstance(item, Chunk) else ():
                row = (
                    format_seconds(detection.start),
                    format_seconds(detection.end),
                    f"{detection.score:.5f}",
                    int(detection.detected),
                    format_stamp(detection.stamp_ns),
                )
                write_row(row[: len(columns)])
                speech_sample_count += detection.detected * (detection.end - detection.start)
    return f"{speech_sample_count / RATE:.1f} s of speech" if speech_sample_count else "no speech"
