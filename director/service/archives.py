"""Artifacts and published versions, in a folder or a bucket."""

import shutil
import tarfile
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

import fsspec


class StorageError(Exception):
    pass


class Archives:
    """Every call blocks, so make it in a thread."""

    def __init__(self, url: str) -> None:
        try:
            self._fs, self._root = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise StorageError(
                f"HOOKLANE_DIRECTOR_ARTIFACTS cannot be used: {error}. "
                "For S3, install Hooklane with its `s3` extra"
            ) from None

    def put(self, run: str, name: str, source: IO[bytes]) -> None:
        self._copy(source, f"{self._root}/runs/{run}/{name}")

    def open(self, run: str, name: str) -> IO[bytes]:
        file: IO[bytes] = self._fs.open(f"{self._root}/runs/{run}/{name}", "rb")
        return file

    def forget(self, run: str) -> None:
        self._remove(f"{self._root}/runs/{run}")

    def publish(self, run: str, name: str, pipeline: str, version: str) -> None:
        """Make an archive's plain files the version, in place of any that it had before."""
        folder = f"{self._root}/published/{pipeline}"
        draft, count = f"{folder}/.{version}.{run}", 0
        self._remove(draft)
        with self.open(run, name) as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                inside = not path.is_absolute() and ".." not in path.parts
                if inside and (member.isfile() or member.islnk()):
                    content = tar.extractfile(member)
                    assert content
                    self._copy(content, f"{draft}/{path}")
                    count += 1
        if not count:
            raise tarfile.TarError("there is no plain file to publish")
        self._remove(f"{folder}/{version}")
        self._fs.mv(draft, f"{folder}/{version}", recursive=True)

    def versions(self, pipeline: str) -> dict[str, list[str]]:
        """The files of each."""
        folder = f"{self._root}/published/{pipeline}"
        self._fs.invalidate_cache()
        found: dict[str, list[str]] = {}
        for path in self._fs.find(folder):
            version, _, file = Path(path).relative_to(folder).as_posix().partition("/")
            if not version.startswith("."):
                found.setdefault(version, []).append(file)
        return found

    def _copy(self, source: IO[bytes], path: str) -> None:
        if "file" in self._fs.protocol:
            self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        with self._fs.open(path, "wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)

    def _remove(self, path: str) -> None:
        self._fs.invalidate_cache()
        with suppress(FileNotFoundError):
            self._fs.rm(path, recursive=True)
