"""Folders outside any dataset: the per-user cache of models and indexes, and shipped files."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from empcurate.store.files import disk_errors_explained

log = logging.getLogger(__name__)

_SEAL = ".seal"
_END_BYTES = 2**16


def user_cache(kind: str) -> Path:
    return Path(os.environ.get("EMPCURATE_HOME") or platformdirs.user_cache_dir("empcurate"), kind)


def built_once(kind: str, name: str, build: Callable[[Path], None]) -> Path:
    """Return the cached folder `kind/name`, which `build` fills on first use.

    The folder appears whole or not at all, and a second process waits for the first. One that
    has since lost or damaged a file, as after a disk clean-up, is built again.
    """
    folder = user_cache(kind) / name
    if _is_whole(folder):
        return folder
    with disk_errors_explained(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{name}.lock")):
            if not _is_whole(folder):
                _build(folder, build)
    return folder


def _build(folder: Path, build: Callable[[Path], None]) -> None:
    if folder.exists():
        log.warning("%s is damaged, and is built again.", folder)
        shutil.rmtree(folder)
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        (partial / _SEAL).write_bytes(_seal(partial))
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _SEAL).read_bytes() == _seal(folder)
    except OSError:
        return False


def _seal(folder: Path) -> bytes:
    """A hash of each file's size and its two ends. Reading a whole model would take seconds."""
    seal = hashlib.sha256()
    for path in sorted(folder.rglob("[!.]*"), key=Path.as_posix):
        if path.is_file():
            size = path.stat().st_size
            with path.open("rb") as file:
                seal.update(b"%d" % size + file.read(_END_BYTES))
                file.seek(max(0, size - _END_BYTES))
                seal.update(file.read())
    return seal.digest()


def shipped(name: str) -> Path:
    """A folder that is at the top of the repository, and inside the package in a wheel."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
