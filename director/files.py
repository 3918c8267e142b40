"""Files into and out of a workspace. No path or link leads outside it."""

import glob
import hashlib
import os
import shutil
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO


def find(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """What matches, relative to the folder, unless a link on the way there leads out of it."""
    root = folder.resolve()
    found = {path for pattern in patterns for path in _matches(root, Path(pattern).parts)}
    return sorted(
        path.relative_to(root)
        for path in found
        if path == root or path.parent.resolve().is_relative_to(root)
    )


def _matches(root: Path, parts: tuple[str, ...]) -> Iterable[Path]:
    """Unlike `glob`, pathlib's `**` follows no link, so that a loop of them does no harm."""
    if glob.has_magic(pattern := "/".join(parts)):
        return root.glob(pattern)
    return [root / pattern] if os.path.lexists(root / pattern) else []


def pack(folder: Path, paths: Iterable[Path], target: Path) -> tuple[str, list[str]]:
    """Write a tar file. Returns its SHA-256, and the names that were left out as unsafe."""
    root, refused, seen = str(folder.resolve()), [], set()

    def admit(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.name in seen:
            return None
        seen.add(member.name)
        try:
            tarfile.data_filter(member, root)
        except tarfile.FilterError:
            refused.append(member.name)
            return None
        return member

    with tarfile.open(target, "w") as tar:
        for path in paths:
            tar.add(folder / path, str(path), filter=admit)
    with target.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest(), refused


def unpack(source: IO[bytes], folder: Path) -> None:
    """Raises `tarfile.TarError` for a member that would land or point outside."""
    with tarfile.open(fileobj=source, mode="r:") as tar:
        tar.extractall(folder, filter="data")


def plain_files(folder: Path, paths: Iterable[Path]) -> Iterator[Path]:
    return (folder / p for p in paths if (folder / p).is_file() and not (folder / p).is_symlink())


def remove(folder: Path) -> None:
    """Read-only folders included, which some build tools leave."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not child.is_symlink():
                    child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
