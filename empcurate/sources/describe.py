"""What an input holds, as it was understood."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from empcurate.errors import InputError
from empcurate.sources.combine import require_one
from empcurate.sources.formats.cells import listing
from empcurate.sources.formats.files import TABLE_SUFFIXES, File
from empcurate.sources.formats.tables import is_prose, read_table
from empcurate.sources.layouts import articles, dialogues, statements
from empcurate.sources.layouts.plugins import through_plugin
from empcurate.sources.locations import locate
from empcurate.sources.records import Article, Broken, Dialogue, Source, Statement
from empcurate.sources.scratch import first_seen
from empcurate.sources.settings import ArticleOptions, DialogueOptions

T = TypeVar("T", Dialogue, Article, Statement)
_DETAILS = 5


def describe(
    location: str, rows: int, dialogue_options: DialogueOptions, article_options: ArticleOptions
) -> dict[str, Any]:
    """The input's kind, format and counts, and its first `rows` records, ready for JSON."""
    files = locate(location)
    kind = _kind(files, dialogue_options, article_options)
    report: dict[str, Any] = {"kind": kind}
    if kind == "dialogues":
        source = dialogues.dialogues_with_repeats(files, dialogue_options)
        counts = _dialogue_counts(_surveyed(source, rows, report))
    elif kind == "articles":
        found = _surveyed(articles.read_articles(location, article_options), rows, report)
        topics = Counter(article.category for article in found)
        counts = {"articles": topics.total(), "categories": _ranked(topics)}
    else:
        said = _surveyed(
            statements.read_statements(location, dialogue_options.text_column), rows, report
        )
        counts = {"statements": sum(1 for _ in said)}
    last = {key: report.pop(key) for key in ("broken", "broken_details", "rows")}
    return report | counts | last


def _surveyed(source: Source[T], rows: int, report: dict[str, Any]) -> Iterator[T]:
    """The sound records, noting in `report` the first of them and the broken ones."""
    report.update(format=source.format, license=source.license)
    report.update(broken=0, broken_details=[], rows=[])
    for record in source:
        if isinstance(record, Broken):
            report["broken"] += 1
            if report["broken"] <= _DETAILS:
                report["broken_details"].append(record.detail)
            continue
        if len(report["rows"]) < rows:
            report["rows"].append(_shown(record))
        yield record


def _shown(record: Dialogue | Article | Statement) -> dict[str, Any]:
    if not isinstance(record, Dialogue):
        return asdict(record)
    turns = [asdict(turn) | {"strategies": list(turn.strategies)} for turn in record.turns]
    return {"id": record.id, "emotion": record.emotion, "turns": turns}


def _dialogue_counts(records: Iterator[Dialogue]) -> dict[str, Any]:
    names = "dialogues utterances examples duplicate_dialogues duplicate_examples no_example"
    counts = dict.fromkeys(names.split(), 0)
    emotions: Counter[str | None] = Counter()
    strategies: Counter[str | None] = Counter()
    with first_seen() as earlier:
        for dialogue in records:
            examples = len(dialogue.reply_numbers())
            counts["dialogues"] += 1
            counts["utterances"] += dialogue.utterances
            counts["examples"] += examples
            if earlier(dialogue.key, dialogue.origin):
                counts["duplicate_dialogues"] += 1
                counts["duplicate_examples"] += examples
            elif not examples:
                counts["no_example"] += 1
            emotions[dialogue.emotion] += 1
            strategies.update(label for turn in dialogue.turns for label in turn.strategies)
    return counts | {"emotions": _ranked(emotions), "strategies": _ranked(strategies)}


def _ranked(counts: Counter[str | None]) -> dict[str, int]:
    labelled = [(label, count) for label, count in counts.items() if label]
    return dict(sorted(labelled, key=lambda item: (-item[1], item[0])))


def kind_of(location: str) -> str:
    """`dialogues`, `articles` or `statements`."""
    return _kind(locate(location), DialogueOptions(), ArticleOptions())


def _kind(files: tuple[File, ...], talk: DialogueOptions, advice: ArticleOptions) -> str:
    """The kind that the options speak of, or else that of the first file that is recognised."""
    if talk.format or talk.id_column or talk.role_column or talk.seeker_role:
        return "dialogues"
    if advice.title_column or advice.article_column or advice.category or advice.title_word:
        return "articles"
    refusals = []
    for file in sorted(files, key=lambda file: file.suffix not in TABLE_SUFFIXES):
        try:
            return _file_kind(file, talk, alone=len(files) == 1)
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def _file_kind(file: File, talk: DialogueOptions, alone: bool) -> str:
    kind_of_header = partial(_kind_of_header, talk=talk)
    if is_prose(file, kind_of_header):
        return "statements" if alone and file.suffix not in (".md", ".markdown") else "articles"
    table = through_plugin(read_table(file, kind_of_header))
    if not table.header:
        require_one(table, file, "records")
    if dialogues.layout_of(table, talk):
        return "dialogues"
    if kind := kind_of_header(table.columns):
        return kind
    raise InputError(
        f"{file.name} should have dialogues (messages, or dialogue_id, role and text), articles "
        f"(title and text) or statements (text), but its columns are {listing(table.columns)}; "
        "rename them, or name them with --text-column, --title-column and the like."
    )


def _kind_of_header(names: Collection[str], talk: DialogueOptions) -> str | None:
    if not talk.text_column and articles.columns_of(names, ArticleOptions()):
        return "articles"
    if dialogues.is_header(names, talk):
        return "dialogues"
    return "statements" if statements.column_of(names, talk.text_column) else None
