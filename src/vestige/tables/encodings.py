"""From bytes to text."""

import math

from vestige.errors import InputError

FORMATS = "CSV, TSV, Parquet, Excel, JSON, JSON Lines, .npy, .npz, safetensors and .pt"
_ENCODINGS = {  # in order of preference
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_32": "UTF-32",
    "cp1252": "Windows-1252",
    "utf_16_le": "UTF-16-LE",
    "utf_16_be": "UTF-16-BE",
}


def decode(content: bytes) -> tuple[str, list[str]]:
    """The text, and its encoding's name unless that is UTF-8."""
    from charset_normalizer import from_bytes

    # Left to itself, the library takes columns of numbers for noise, or for a rare code page.
    matches = from_bytes(content, cp_isolation=list(_ENCODINGS), threshold=math.inf)
    # Its ranking is made for prose: in a table, it would read the UTF-8 of "€5" as "â‚¬5".
    for match in sorted(matches, key=lambda match: list(_ENCODINGS).index(match.encoding)):
        text = str(match)
        # Nearly any bytes are valid UTF-16, but only real text has lines.
        if "\0" not in text and ("\n" in text or not match.encoding.startswith("utf_16_")):
            return text.removesuffix("\x1a"), [] if match.encoding == "utf_8" else [
                _ENCODINGS[match.encoding]
            ]
    raise InputError(
        f"is damaged, or is not in a format that Vestige reads: {FORMATS}. "
        "Text must be UTF-8, UTF-16 or Windows-1252."
    )
