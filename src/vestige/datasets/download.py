"""Downloading an official data set, with checksums."""

import sys
from pathlib import Path

import pooch
from rich.console import Console

from vestige.datasets.catalogue import Official
from vestige.errors import InputError


def cache_folder() -> Path:
    """Where downloads go when no data folder is named."""
    return Path(pooch.os_cache("vestige"))


def download(official: Official, folder: Path, *, progress: bool) -> None:
    """Fetch the files that the folder lacks. A file takes its name only once its checksum matches."""
    console = Console(stderr=True, quiet=not (progress and sys.stderr.isatty()), force_jupyter=False)
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True  # it prints a line for every file
    try:
        for name, md5 in official.downloads.items():
            with console.status(f"Downloading {name}"):
                _fetch(official.url + name, md5, folder / name)
    finally:
        logger.disabled = was_disabled


def _fetch(url: str, md5: str, target: Path) -> None:
    advice = f"Try again, or fetch it yourself and put it in {target.parent}."
    try:
        pooch.retrieve(url, f"md5:{md5}", fname=target.name, path=target.parent)
    except OSError as error:  # which includes every error of Requests
        raise InputError(f"{url}: the download failed ({error}). {advice}") from error
    except ValueError as error:
        raise InputError(
            f"{url}: the download is truncated or altered: its checksum is not the official one. {advice}"
        ) from error
