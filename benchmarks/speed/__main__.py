"""Measure each verb, class and node beside a baseline, on one thread, and print one table.

The inputs are generated from the corpus's `city` and `long` recordings, and take 2 GB.
The `scaling` part runs only when it is named, and takes 3 GB more.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path


def main() -> int:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"  # before NumPy is imported
    from acoustic_regions.common.errors import AcousticRegionsError
    from benchmarks.corpus import Corpus
    from benchmarks.speed import commands, library
    from benchmarks.speed.inputs import InputCache
    from benchmarks.speed.table import print_header

    default_parts = {
        "label": commands.compare_label_with_plain_script,
        "bag": commands.compare_bag_with_wav,
        "gibbs": library.compare_gibbs_with_tomotopy,
        "classes": library.measure_classes,
        "verbs": commands.measure_verbs,
        "training": commands.measure_training,
        "nodes": commands.measure_nodes,
    }
    parts = default_parts | {"scaling": commands.measure_scaling}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--corpus", type=Path, required=True, metavar="DIR")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="cache the inputs here")
    args = parser.parse_args()
    if unknown_parts := set(args.parts) - set(parts):
        parser.error(f"PART must be one of {', '.join(parts)}, got {', '.join(unknown_parts)}")
    with tempfile.TemporaryDirectory() as name:
        try:
            inputs = InputCache(Corpus(args.corpus), args.keep or Path(name), Path(name, "output"))
            print_header()
            for part in args.parts or default_parts:
                parts[part](inputs)
        except AcousticRegionsError as error:
            sys.exit(f"error: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
