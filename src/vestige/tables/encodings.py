"""From bytes to text."""

import codecs

from vestige.errors import InputError

_MARKS = [
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
]
FORMATS = "CSV, TSV, Parquet, Excel, JSON, JSON Lines, .npy, .npz, safetensors and .pt"


def decode(content: bytes) -> tuple[str, list[str]]:
    """The text, and its encoding's name unless that is UTF-8."""
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), None) or _unmarked_utf16(
        content
    )
    try:
        text = content.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        if encoding:
            raise InputError(
                f"is not valid {encoding} at byte {error.start:,}; it may be cut short."
            ) from error
        # Other single-byte code pages get wrong letters in names, but the same ones in every file.
        encoding = "Windows-1252"
        text = content.decode("cp1252", errors="backslashreplace")
    if "\0" in text:
        raise InputError(f"is damaged, or is not in a format that Vestige reads: {FORMATS}.")
    return text.removesuffix("\x1a"), [encoding] if encoding else []


def _unmarked_utf16(content: bytes) -> str | None:
    start = content[:2000]
    for name, high, low in (("UTF-16-LE", start[1::2], start[::2]), ("UTF-16-BE", start[::2], start[1::2])):
        if high.count(0) > 0.6 * len(high) and low.count(0) < 0.05 * len(low):
            return name
    return None
