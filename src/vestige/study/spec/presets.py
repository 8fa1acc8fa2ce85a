"""The studies that come with Vestige. Listing them needs no PyTorch."""

import tomllib
from pathlib import Path

_FOLDER = Path(__file__).with_name("preset_files")


def preset_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def preset_descriptions() -> dict[str, str]:
    paths = preset_paths()
    return {name: tomllib.loads(path.read_text("utf-8"))["description"] for name, path in paths.items()}
