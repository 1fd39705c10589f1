"""How settings are declared, and those that several commands share.

A command's settings are one dataclass. The command line, recipes and the Python API all read it,
so a name, its default and its help stand once. Settings modules import nothing heavy.
"""

import os
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import BeforeValidator, ConfigDict, Field

T = TypeVar("T")


def _as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


# A path, `hf://…` or `sample:…`. It stays a string, since Path would fold the two slashes.
Location = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]


def option(text: str, metavar: str | None = None, **bounds: Any) -> Any:
    """Describe a setting, inside `Annotated`. `bounds` are pydantic's: ge, gt, le, lt."""
    return Field(description=text, title=metavar, **bounds)


@dataclass_transform(frozen_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make a frozen dataclass that checks its values and refuses unknown names."""
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    pydantic.dataclasses.dataclass(frozen=True, config=config)(cls)
    return cls
