"""A lower bound for any verb: decode a sound file with libsndfile. Usage: INPUT."""

import sys

import soundfile

for _ in soundfile.blocks(sys.argv[1], 1 << 16, dtype="float32"):
    pass
