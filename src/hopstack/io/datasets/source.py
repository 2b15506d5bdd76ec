"""Where a named dataset's files are, and how they get there."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.io.download import DownloadError, download, unpack
from hopstack.runtime.messages import InputError, cause_of, logger
from hopstack.runtime.store.cache import cache_folder

Dataset = Graph | GraphCollection


def data_folders() -> list[Path]:
    """The folders that may hold datasets, in the order of search."""
    own = os.environ.get("HOPSTACK_DATA")
    return [Path(own).expanduser(), cache_folder()] if own else [cache_folder()]


@dataclass(frozen=True, kw_only=True)
class Source:
    """One dataset's files.

    Attributes:
        folder: Where they lie within a data folder.
        url: A zip file that holds them all, or else the folder that serves each.
        read: Parses them, given the folder that they are in.
    """

    name: str
    folder: str
    files: tuple[str, ...]
    optional_files: tuple[str, ...] = ()
    url: str
    read: Callable[[Path], Dataset]

    def load(self) -> Dataset:
        folders = (root / self.folder for root in data_folders())
        folder = next(filter(self._is_in, folders), None)
        if folder is None:
            return self._fetch()
        try:
            return self.read(folder)
        # Each library has errors of its own for a damaged file.
        except Exception as error:
            raise InputError(
                f"The files of {self.name} in {folder} cannot be read ({_cause(error)}). "
                "Replace them, or delete them to have them downloaded."
            ) from error

    def _is_in(self, folder: Path) -> bool:
        return all((folder / name).is_file() for name in self.files)

    def _fetch(self) -> Dataset:
        """Download and parse in a scratch folder, so that only sound files reach the cache."""
        target = cache_folder() / self.folder
        logger.warning("Downloading %s from %s", self.name, self.url)
        try:
            cache_folder().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".download-", dir=cache_folder()) as made:
                scratch = Path(made)
                self._download(scratch)
                try:
                    dataset = self.read(scratch)
                except Exception as error:
                    raise DownloadError(f"what arrived cannot be read ({_cause(error)})") from error
                target.mkdir(parents=True, exist_ok=True)
                # The required files go last: until they are all there, the dataset is absent.
                for name in (*self.optional_files, *self.files):
                    if (scratch / name).exists():
                        (scratch / name).replace(target / name)
        except (DownloadError, OSError) as error:
            raise InputError(
                f"{self.name} is not on this computer, and downloading it failed: {error}. "
                f"Get {', '.join(self.files + self.optional_files)} from {self.url}, and put "
                f"{'them' if len(self.files) > 1 else 'it'} in {target} "
                f"or in $HOPSTACK_DATA/{self.folder}."
            ) from error
        return dataset

    def _download(self, scratch: Path) -> None:
        if self.url.endswith(".zip"):
            archive = scratch / self.url.rpartition("/")[2]
            download(self.url, archive)
            unpack(archive, self.files + self.optional_files)
        else:
            checksums = known_checksums()
            for name in self.files:
                download(f"{self.url}/{name}", scratch / name, checksums.get(name))


def known_checksums() -> dict[str, str]:
    """The SHA-256 of each file that has a known one, by the file's name."""
    lines = resources.files(__package__).joinpath("SHA256SUMS").read_text("ascii").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def _cause(error: Exception) -> str:
    return cause_of(error) or type(error).__name__
