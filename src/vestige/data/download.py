"""Downloading an official data set, with checksums."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pooch
from rich import filesize

from vestige.data.catalogue import Official
from vestige.errors import InputError
from vestige.progress import progress_bar

TIMEOUT = 30  # seconds without an answer; a slow download that keeps going is never cut off


def cache_folder() -> Path:
    """Where downloads go when no data folder is named."""
    return Path(pooch.os_cache("vestige"))


def download(official: Official, folder: Path, *, progress: bool) -> None:
    """Fetch the files that the folder lacks. A file takes its name only once its checksum matches."""
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True  # it prints a line for every file
    try:
        for name, md5 in official.downloads.items():
            _fetch(official.url + name, md5, folder / name, progress)
    finally:
        logger.disabled = was_disabled


class _Meter:
    """What Pooch takes for a progress bar. It sets `total` once the server has answered."""

    total = 0

    def __init__(self, url: str, target: Path, stack: ExitStack) -> None:
        self._url, self._target, self._stack = url, target, stack
        self._advance: Callable[[int, str], None] | None = None

    def update(self, count: int) -> None:
        if self._advance is None:
            size = filesize.decimal(self.total) if self.total else "size unknown"
            sys.stderr.write(f"Downloading {self._url} ({size}) to {self._target.parent}\n")
            self._advance = self._stack.enter_context(progress_bar(self.total or None, True))
        self._advance(count, self._target.name)

    def reset(self) -> None:
        """The bar is cleared as soon as the file is whole."""

    close = reset


def _fetch(url: str, md5: str, target: Path, progress: bool) -> None:
    advice = f"Try again, or fetch it yourself and put it in {target.parent}."
    try:
        with ExitStack() as stack:
            meter = _Meter(url, target, stack) if progress else False
            downloader = pooch.HTTPDownloader(progressbar=meter, chunk_size=1 << 16, timeout=TIMEOUT)
            pooch.retrieve(url, f"md5:{md5}", fname=target.name, path=target.parent, downloader=downloader)
    except OSError as error:  # which includes every error of Requests
        cause = f"no answer for {TIMEOUT} seconds" if "timed out" in str(error) else error
        raise InputError(f"{url}: the download failed ({cause}). {advice}") from error
    except ValueError as error:
        raise InputError(
            f"{url}: the download is truncated or altered: its checksum is not the official one. {advice}"
        ) from error
