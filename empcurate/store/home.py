"""Folders outside any dataset: the per-user cache of models and indexes, and shipped files."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from empcurate.store.files import disk_errors_explained


def built_once(kind: str, name: str, build: Callable[[Path], None]) -> Path:
    """Return the cached folder `kind/name`, which `build` fills on first use.

    The folder appears whole or not at all, and a second process waits for the first.
    """
    home = os.environ.get("EMPCURATE_HOME") or platformdirs.user_cache_dir("empcurate")
    folder = Path(home, kind, name)
    if folder.exists():
        return folder
    with disk_errors_explained(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{name}.lock")):
            if not folder.exists():
                _build(folder, build)
    return folder


def _build(folder: Path, build: Callable[[Path], None]) -> None:
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def shipped(name: str) -> Path:
    """A folder that is at the top of the repository, and inside the package in a wheel."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
