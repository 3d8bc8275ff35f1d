"""Escape user-supplied text, such as file and device names, for display on one line."""

import re

# C0 and C1 controls, line and paragraph separators, bidirectional embeddings, overrides and
# isolates, and surrogates, which stand for the undecodable bytes of a file name.
CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Return `text` with each `CONTROL_CHARACTER` replaced by its Python escape sequence."""
    return CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)
