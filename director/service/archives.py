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
        self._local = "file" in self._fs.protocol

    def put(self, run: str, name: str, source: IO[bytes]) -> None:
        self._copy(source, f"{self._root}/runs/{run}/{name}")

    def open(self, run: str, name: str) -> IO[bytes]:
        file: IO[bytes] = self._fs.open(f"{self._root}/runs/{run}/{name}", "rb")
        return file

    def forget(self, run: str) -> None:
        self._remove(f"{self._root}/runs/{run}")

    def publish(self, run: str, name: str, pipeline: str, version: str) -> None:
        """Make an archive's plain files the version, in place of any that it had before.

        In a folder the version appears whole. A bucket cannot rename, and gets it file by file.
        """
        folder = f"{self._root}/published/{pipeline}"
        target = f"{folder}/{version}"
        draft = f"{folder}/.{version}.{run}" if self._local else target
        with self.open(run, name) as file, tarfile.open(fileobj=file, mode="r:") as tar:
            if not (members := list(filter(_is_plain, tar))):
                raise tarfile.TarError("there is no plain file to publish")
            self._remove(draft)
            for member in members:
                content = tar.extractfile(member)
                assert content
                self._copy(content, f"{draft}/{PurePosixPath(member.name)}")
                if self._local and member.mode & 0o100:
                    Path(draft, member.name).chmod(0o755)
        if self._local:
            self._remove(target)
            Path(draft).rename(target)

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
        if self._local:
            self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        with self._fs.open(path, "wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)

    def _remove(self, folder: str) -> None:
        """A file at a time in a bucket, where `rm` would take names for patterns."""
        if self._local:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
            return
        self._fs.invalidate_cache()
        for path in self._fs.find(folder):
            self._fs.rm_file(path)


def _is_plain(member: tarfile.TarInfo) -> bool:
    path = PurePosixPath(member.name)
    return (member.isfile() or member.islnk()) and not path.is_absolute() and ".." not in path.parts
