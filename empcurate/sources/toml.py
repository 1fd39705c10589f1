"""The TOML files that users write: prompts, strategies and recipes."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from empcurate.errors import InputError
from empcurate.sources.files import File

_LARGEST = 2**20


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}; check the path.")
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path} is over 1 MB, which is too large for settings; check the path.")
    text = "".join(line or "" for _, line in File(path, path.name).lines())
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML ({error}); correct it.") from error


def explain(path: Path, error: ValidationError) -> InputError:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    return InputError(f"{path}, key {where}: {first['msg'].lower()}; correct it.")
