"""Downloading an official data set, with checksums."""

from pathlib import Path

import pooch
from rich import filesize
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from vestige.data.catalogue import Official
from vestige.errors import InputError

TIMEOUT = 30  # seconds without an answer; a slow download that keeps going is never cut off


def cache_folder() -> Path:
    """Where downloads go when no data folder is named."""
    return Path(pooch.os_cache("vestige"))


def download(official: Official, folder: Path, *, progress: bool) -> None:
    """Fetch the files that the folder lacks. A file takes its name only once its checksum matches."""
    console = Console(stderr=True, quiet=not progress, force_jupyter=False, markup=False, highlight=False)
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True  # it prints a line for every file
    try:
        for name, md5 in official.downloads.items():
            _fetch(official.url + name, md5, folder / name, console)
    finally:
        logger.disabled = was_disabled


class _Meter:
    """What Pooch takes for a progress bar. It sets `total` once the server has answered."""

    total = 0

    def __init__(self, bar: Progress, url: str, folder: Path) -> None:
        self._bar, self._url, self._folder = bar, url, folder

    def update(self, count: int) -> None:
        if not self._bar.task_ids:
            size = filesize.decimal(self.total) if self.total else "size unknown"
            self._bar.console.print(f"Downloading {self._url} ({size}) to {self._folder}", soft_wrap=True)
            self._bar.add_task("", total=self.total or None)
        self._bar.advance(self._bar.task_ids[0], count)

    def reset(self) -> None:
        """The bar is cleared as soon as the file is whole."""

    close = reset


def _fetch(url: str, md5: str, target: Path, console: Console) -> None:
    advice = f"Try again, or fetch it yourself and put it in {target.parent}."
    columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            meter = _Meter(bar, url, target.parent)
            downloader = pooch.HTTPDownloader(progressbar=meter, chunk_size=1 << 16, timeout=TIMEOUT)
            pooch.retrieve(url, f"md5:{md5}", fname=target.name, path=target.parent, downloader=downloader)
    except OSError as error:  # which includes every error of Requests
        cause = f"no answer for {TIMEOUT} seconds" if "timed out" in str(error) else error
        raise InputError(f"{url}: the download failed ({cause}). {advice}") from error
    except ValueError as error:
        raise InputError(
            f"{url}: the download is truncated or altered: its checksum is not the official one. {advice}"
        ) from error
