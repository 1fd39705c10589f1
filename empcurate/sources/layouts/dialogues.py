"""Dialogues, from any layout that is recognised, and the examples in them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from empcurate.errors import InputError
from empcurate.sources.combine import combine, require_one
from empcurate.sources.formats.cells import BadRecord, Row, listing, normal_name, pick
from empcurate.sources.formats.files import File
from empcurate.sources.formats.tables import Table, read_table
from empcurate.sources.layouts import empathetic, flat, nested
from empcurate.sources.layouts.plugins import through_plugin
from empcurate.sources.layouts.turns import UNKNOWN_ROLE
from empcurate.sources.locations import locate
from empcurate.sources.records import Broken, Dialogue, Example, Source
from empcurate.sources.scratch import first_seen
from empcurate.sources.settings import DialogueFormat, DialogueOptions

Reader = Callable[[Iterable[Row]], Iterator[Dialogue | Broken]]

_LICENSES = {"empathetic_dialogues": "cc-by-nc-4.0", "esconv": "cc-by-nc-4.0"}
_EXPECTED: dict[DialogueFormat | None, str] = {
    None: "a list of messages in each record, or the columns dialogue_id, role and text",
    "empathetic_dialogues": "the columns conv_id, utterance_idx and utterance",
    "esconv": "a dialog list in each record",
    "sharegpt": "a conversations list in each record",
    "messages": "a messages list in each record",
    "table": "the columns dialogue_id, role and text",
    "pairs": "the columns seeker and supporter, or prompt and response",
}


def read_dialogues(location: str, options: DialogueOptions) -> Source[Dialogue]:
    """Open dialogues, or raise InputError. A broken or repeated one comes as a Broken."""
    source = dialogues_with_repeats(locate(location), options)
    return replace(source, read=partial(_without_repeats, source))


def examples(
    source: Iterable[Dialogue | Broken], limit: int | None = None
) -> Iterator[Example | Broken]:
    """The first `limit` examples, with the rejects met on the way to them."""
    count = 0
    if limit == 0:
        return
    for record in source:
        if isinstance(record, Broken):
            yield record
        elif not record.reply_numbers():
            detail = f"{record.origin}: no supporter turn follows a seeker turn"
            yield Broken(record.id, "no_example", detail)
        else:
            for example in record.examples():
                yield example
                count += 1
                if count == limit:
                    return


def dialogues_with_repeats(files: tuple[File, ...], options: DialogueOptions) -> Source[Dialogue]:
    """Every dialogue that the files hold."""
    return combine(files, partial(_read_file, options=options))


def is_header(names: Collection[str], options: DialogueOptions) -> bool:
    """Whether a table with these columns may hold dialogues."""
    return bool(
        pick(names, nested.LISTS)
        or empathetic.has_columns(names)
        or flat.pair_columns(names)
        or (
            pick(names, flat.ROLES, options.role_column)
            and pick(names, flat.TEXTS, options.text_column)
        )
    )


def layout_of(table: Table, options: DialogueOptions) -> tuple[DialogueFormat, Reader] | None:
    """The table's layout and its reader: the first that fits, or the one that was asked for."""
    asked = options.format
    names = table.columns
    found = next(filter(None, map(nested.recognise, table.sample)), None)
    if found and asked not in ("table", "pairs"):
        return asked or found, partial(_each, partial(nested.read, options=options))
    is_named = options.role_column or options.text_column or options.id_column
    if empathetic.has_columns(names) and (
        asked == "empathetic_dialogues" or not (asked or is_named)
    ):
        return "empathetic_dialogues", lambda rows: flat.read_utterances(
            empathetic.plain_rows(rows), empathetic.COLUMNS, None
        )
    if (columns := flat.utterance_columns(names, options)) and asked in (None, "table"):
        return "table", lambda rows: flat.read_utterances(rows, columns, options.seeker_role)
    if pair := flat.pair_columns(names):
        found = "empathetic_dialogues" if pair[0] == "empathetic_dialogues" else "pairs"
        if asked in (None, "pairs", found):
            return found, partial(_each, lambda row: flat.read_pair(row, pair, options.id_column))
    return None


def presumed_license(table: Table) -> str | None:
    """That of the corpus whose layout the table has."""
    with suppress(InputError):
        if layout := layout_of(table, DialogueOptions()):
            return _LICENSES.get(layout[0])
    return None


def _read_file(file: File, options: DialogueOptions) -> Source[Dialogue]:
    table = through_plugin(read_table(file, partial(is_header, options=options)))
    if not table.header:  # without one sound record, there are no columns to go by
        require_one(table, file, "dialogues")
    layout = layout_of(table, options)
    if layout is None:
        given = filter(None, (options.id_column, options.role_column, options.text_column))
        missing = [name for name in given if normal_name(name) not in table.columns]
        expected = f"a column named {missing[0]}" if missing else _EXPECTED[options.format]
        raise InputError(
            f"{file.name} should have {expected}, but its columns are {listing(table.columns)}; "
            "name yours with --id-column, --role-column and --text-column."
        )
    name, reader = layout
    source = Source(
        table.layout or name, _LICENSES.get(name), (file,), lambda: reader(table.rows())
    )
    # The whole file is read here only if its first rows hold nothing usable.
    _check(file, chain(reader(table.sample), source), options.seeker_role)
    return source


def _check(file: File, records: Iterable[Dialogue | Broken], seeker_role: str | None) -> None:
    """Refuse a file with no usable dialogue, or in which the named seeker never speaks."""
    first = None
    has_dialogue = False
    for record in records:
        if isinstance(record, Broken):
            first = first or record
        elif seeker_role is None or any(turn.role == "seeker" for turn in record.turns):
            return
        else:
            has_dialogue = True
    if has_dialogue:
        raise InputError(
            f"No one in {file.name} has the role {seeker_role!r}; check --seeker-role."
        )
    if first and first.detail.endswith(UNKNOWN_ROLE):
        raise InputError(f"{first.detail}; say which role seeks support with --seeker-role.")
    require_one([first] if first else [], file, "dialogues")


def _each(read: Callable[[Row], Dialogue], rows: Iterable[Row]) -> Iterator[Dialogue | Broken]:
    for row in rows:
        try:
            yield row.broken(row.fault) if row.fault else read(row)
        except BadRecord as fault:
            yield row.broken(fault)


def _without_repeats(source: Source[Dialogue]) -> Iterator[Dialogue | Broken]:
    with first_seen() as earlier:
        for record in source:
            if isinstance(record, Dialogue) and (first := earlier(record.key, record.origin)):
                detail = f"{record.origin}: the same dialogue as {first}"
                yield Broken(record.id, "duplicate_dialogue", detail)
            else:
                yield record
