"""Rebuild the shipped speech model and its credits from a corpus, less its held-out part.

python -m benchmarks.speech_model --corpus CORPUS
"""

import argparse
from pathlib import Path

from acoustic_regions.export.tables import escape_text, open_csv_writer
from acoustic_regions.speech.model import SHIPPED_PATH
from acoustic_regions.speech.training.augmentation import Recordings
from acoustic_regions.speech.training.trainer import train_model
from acoustic_regions.words.vocabulary import Vocabulary
from benchmarks.corpus import Clip, Corpus

# Of each kind, every nth group in alphabetical order is held out, starting with the first.
HELD_OUT_PERIODS = {
    "speech": 5,
    "conversation": 4,
    "city": 3,
    "long": 3,
    "impulse_response": 3,
    "fan": 3,
    "motor": 3,
    "sounds": 8,
}
# Laughter is trained on as neither speech nor its absence.
AMBIGUOUS_LABELS = {"laughing"}
_MACHINE_LABELS = {"engine", "vacuum_cleaner", "washing_machine"}


def split_corpus(corpus: Corpus) -> tuple[list[Clip], list[Clip]]:
    """Return the training clips and the held-out clips. No group is in both."""
    held_out_groups = set()
    for kind, period in HELD_OUT_PERIODS.items():
        held_out_groups.update(sorted({clip.group for clip in corpus.list_clips(kind)})[::period])
    clips = [clip for clip in corpus.clips if clip.label not in AMBIGUOUS_LABELS]
    return (
        [clip for clip in clips if clip.group not in held_out_groups],
        [clip for clip in clips if clip.group in held_out_groups],
    )


def read_recordings(clips: list[Clip]) -> Recordings:
    def read_kinds(*kinds):
        return [clip.read() for clip in clips if clip.kind in kinds]

    appliances = [clip.read() for clip in clips if clip.label in _MACHINE_LABELS]
    return Recordings(
        voices=read_kinds("speech", "conversation"),
        ambiences=read_kinds("city", "long", "vocabulary"),
        machines=2 * read_kinds("fan", "motor") + appliances[::2],
        events=read_kinds("sounds", "footsteps"),
        impulse_responses=read_kinds("impulse_response"),
    )


def write_credits(path: Path, clips: list[Clip]) -> None:
    with open_csv_writer(path, ["credit", "licence"]) as write_row:
        for row in sorted(
            {(escape_text(clip.credit), escape_text(clip.licence)) for clip in clips}
        ):
            write_row(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=SHIPPED_PATH)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--variants", type=int, default=24, help="of each voice")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    clips, _ = split_corpus(Corpus(args.corpus))
    vocabulary = Vocabulary.load_shipped()  # the same front end lets `pipeline` share its frames
    front_end = vocabulary.spec, vocabulary.filters
    model = train_model(read_recordings(clips), *front_end, args.steps, args.variants, args.seed)
    model.save(args.out)
    write_credits(args.out.with_suffix(".credits.csv"), clips)


if __name__ == "__main__":
    main()
