"""What programs may rely on. `make docs` writes it to surface.txt and to docs/cli.md."""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer.main

import empcurate
from empcurate.cli.main import app
from empcurate.review import browse
from empcurate.review.routes import build_app
from empcurate.review.tasks import load_task

PINNED = Path(__file__).with_name("surface.txt")
REFERENCE = Path(__file__).parents[1] / "docs" / "cli.md"
COMMANDS = typer.main.get_command(app).commands


def _signature(name, function):
    yield f"api {name}"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        by_place = f" at {place}" * (each.kind is each.POSITIONAL_OR_KEYWORD)
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"api {name} {each.name}{by_place}{default}"


def _choices(parameter):
    kind = parameter.type_descriptor.annotation
    kind = get_args(kind)[0] if get_origin(kind) is list else kind
    return get_args(kind) if get_origin(kind) is Literal else ()


def lines():
    for name in (*empcurate.__all__, "map", "filter"):
        thing = getattr(empcurate, name)
        if name.endswith("Settings"):
            yield f"api {name} is for {name.removesuffix('Settings').lower()}"
        elif isinstance(thing, type) and issubclass(thing, Exception):
            yield f"api {name} is {thing.__base__.__name__}"
        else:
            yield from _signature(name, thing)
    for name, method in vars(empcurate.Result).items():
        if not name.startswith("_"):
            yield from _signature(f"Result.{name}", method)
    for name, command in COMMANDS.items():
        for parameter in command.params:
            for word in (*parameter.opts, *parameter.secondary_opts):
                yield f"cli {name} {word}"
                yield from (f"cli {name} {word} {choice}" for choice in _choices(parameter))
    labelling = build_app(None, load_task("empathy", None), "a", "b")
    for route in (*labelling.routes, *browse.build_app(None, "a").routes):
        yield f"route {min(route.methods)} {route.path}"
        for body in route.dependant.body_params:
            yield from (
                f"route {route.path} {key}" for key in body.field_info.annotation.model_fields
            )


def _row(parameter):
    name = " / ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.param_type_name == "argument":
        name = parameter.metavar
    elif not parameter.is_flag:
        name += f" {', '.join(_choices(parameter)) or parameter.metavar or 'VALUE'}"
    default = {"None": "", "False": "", "True": "on"}.get(str(parameter.default), parameter.default)
    return f"| `{name}` | {'required' if parameter.required else default} | {parameter.help} |"


def reference():
    head = "| argument or flag | default | meaning |\n|---|---|---|"
    parts = [
        "# Commands\n\n<!-- `make docs` writes this page from the commands' settings. -->\n\n"
        "Each command also takes `--json`, and is a [Python function](dataset.md#in-python) whose "
        "arguments have the flags' names."
    ]
    groups = {}
    for name, command in COMMANDS.items():
        own, shared = [], {}
        listed = (each for each in command.params if each.name != "as_json")
        for parameter in sorted(listed, key=lambda each: each.param_type_name != "argument"):
            panel = getattr(parameter, "rich_help_panel", None)
            (shared.setdefault(panel, []) if panel else own).append(_row(parameter))
        # A group of flags is given once. A command with only a part of it lists that part.
        for panel, rows in list(shared.items()):
            if groups.setdefault(panel, rows) != rows:
                own += shared.pop(panel)
        links = [f"[{panel.lower()}](#{panel.lower().replace(' ', '-')})" for panel in shared]
        also = f" It also takes the flags for {', '.join(links)}." if links else ""
        parts += [f"## `{name}`", command.help + also, "\n".join([head, *own])]
    for panel, rows in groups.items():
        parts += [f"## {panel}", "\n".join([head, *rows])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    # A pinned line is never dropped here: that takes an edit by hand, and breaks a promise.
    kept = PINNED.read_text(encoding="utf-8").splitlines() if PINNED.exists() else []
    PINNED.write_text("\n".join(sorted({*kept, *lines()})) + "\n", encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
