"""A command's arguments and flags, made from its settings."""

import inspect
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer

from empcurate.llm.settings import CallOptions
from empcurate.sources.settings import ArticleOptions, DialogueOptions

_PANELS: dict[str, Any] = {
    "Calls and cost": CallOptions,
    "Reading dialogues": DialogueOptions,
    "Reading articles": ArticleOptions,
}


def typed(settings: Any, name: str) -> str:
    """A setting's name on the command line."""
    is_flag = settings.__dataclass_fields__[name].kw_only
    return f"--{name.replace('_', '-')}" if is_flag else name.upper()


def parameters_of(settings: Any) -> Iterator[inspect.Parameter]:
    """A positional setting becomes an argument, and the others flags, the command's own first."""
    fields = settings.__pydantic_fields__
    for name in sorted(fields, key=lambda name: name not in settings.__annotations__):
        field = fields[name]
        kind = _plain(field.annotation)
        if kind == list[float]:  # which is typed as one word, with commas
            kind = str
        shown: dict[str, Any] = {"help": field.description, "metavar": field.title}
        if (flag := typed(settings, name)).startswith("--"):
            flag += f"/--no-{flag[2:]}" if field.default is True else ""
            owners = (
                title
                for title, cls in _PANELS.items()
                if issubclass(settings, cls) and name in cls.__dataclass_fields__
            )
            info = typer.Option(flag, rich_help_panel=next(owners, None), **shown)
        else:
            info = typer.Argument(help=field.description, metavar=flag)
        default = inspect.Parameter.empty if field.is_required() else field.default
        yield inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if default == () else default,
            annotation=Annotated[kind, info],
        )


def _plain(annotation: Any) -> Any:
    """The type as Typer knows it: without None and checks, and a list for a repeatable flag."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return _plain(next(kind for kind in inner if kind is not NoneType))
    if origin is tuple:
        return list[_plain(inner[0])]  # type: ignore[misc]
    return annotation
