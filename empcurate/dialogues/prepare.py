"""`prepare`: a user's own conversations, tidied, as the table `dialogues`."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from empcurate.dialogues.commands import PrepareSettings
from empcurate.dialogues.tables import DIALOGUES
from empcurate.dialogues.tidying import Tidier
from empcurate.progress import progress_bar
from empcurate.sources.formats.cells import BadRecord
from empcurate.sources.layouts.dialogues import read_dialogues
from empcurate.sources.layouts.prepared import as_row
from empcurate.sources.records import Broken, Dialogue, Source
from empcurate.sources.splits import Splits, files_for_testing
from empcurate.sources.survey import Survey
from empcurate.steps.inputs import refuse_in_place
from empcurate.store.ids import sample_of
from empcurate.store.result import Result
from empcurate.store.step import open_step

log = logging.getLogger(__name__)


def prepare(settings: PrepareSettings) -> Result:
    refuse_in_place(settings.out, settings.dialogues)
    source = read_dialogues(settings.dialogues, settings)
    tidier, splits, survey = Tidier(settings), Splits(settings.holdout, settings.seed), Survey()

    def keys() -> Iterator[str]:
        for each in _with_splits(source):
            if isinstance(each, Dialogue):
                tidier.count(each)
                splits.add(replace(each, id=each.key))
                yield each.key

    chosen = sample_of(keys(), settings.sample, settings.seed) if settings.sample else None
    chosen = chosen or set(islice(keys(), settings.limit))
    with open_step("prepare", settings.out, settings) as step:
        table = step.declared_table(DIALOGUES)
        source.credit(step, "dialogues")
        with progress_bar("Dialogues", len(chosen)) as bar:
            for each in source:
                if isinstance(each, Dialogue):
                    if each.key not in chosen:
                        continue
                    bar.update()
                    each = _tidied(each, tidier)
                if isinstance(each, Broken):
                    step.reject(each.as_reject())
                else:
                    survey.add(each)
                    table.add(as_row(each), splits.of(each.key))
        seen = survey.report()
        seen["dropped"] |= +tidier.dropped
        # Speakers' names and a dialogue are for the user's own eyes, and stay out of the manifest.
        shown = {name: seen.pop(name) for name in ("speakers", "short_dialogue")}
        counts = {"format": source.format, **seen, "canned_lines": tidier.canned}
        return step.finish(counts, **shown, warnings=list(source.warnings))


def _with_splits(source: Source[Dialogue]) -> Iterator[Dialogue | Broken]:
    tests = files_for_testing(source.files)
    for each in source:
        if tests and isinstance(each, Dialogue):
            is_test = each.origin.rpartition(" line ")[0] in tests
            each = replace(each, split="test" if is_test else "train")
        yield each


def _tidied(each: Dialogue, tidier: Tidier) -> Dialogue | Broken:
    try:
        tidy = tidier.tidy(each)
    except BadRecord:
        return each.without_example()
    return tidy if tidy.reply_numbers() else tidy.without_example()
