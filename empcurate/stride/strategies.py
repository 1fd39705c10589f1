"""The set of strategies, which is a data file."""

import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from empcurate.errors import InputError
from empcurate.sources.formats.toml import explain, read_toml


class Strategy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    level: int = Field(ge=1)
    definition: str
    esconv: str | None = None
    cue: str | None = None
    example: str | None = None


def load_strategies(location: str | None) -> dict[str, Strategy]:
    path = Path(location) if location else Path(__file__).with_name("strategies.toml")
    try:
        found = TypeAdapter(dict[str, Strategy]).validate_python(read_toml(path))
    except ValidationError as error:
        raise explain(path, error) from error
    for name in found:
        if not re.fullmatch(r"[^()<>;\n]+", name):  # these mark names off in the student's text
            raise InputError(
                f"{path}: the name '{name}' is empty or has ( ) < > or ;, so rename it."
            )
    if len({plain(name) for name in found}) < max(2, len(found)):
        raise InputError(f"{path} needs two or more strategies, with different names; correct it.")
    return found


def plain(name: str) -> str:
    """A name without what models vary: case, punctuation, `&` and plurals."""
    return " ".join(
        w.removesuffix("s") for w in re.findall(r"\w+", name.casefold().replace("&", " and "))
    )
