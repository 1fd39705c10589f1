"""The TOML files that users write: prompts, strategies and recipes."""

import re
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
        remedy = "correct it"
        if "“" in text or "‘" in text:
            remedy += ", and put straight quotes around texts"
        elif re.search(r"hex value|scaped", str(error)):
            remedy = "put a Windows path in single quotes, or write it with /"
        raise InputError(f"{path} is not TOML ({error}); {remedy}.") from error


def explain(path: Path, error: ValidationError) -> InputError:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    return InputError(f"{path}, key {where}: {first['msg'].lower()}; correct it.")
