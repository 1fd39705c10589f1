"""What `prepare` shows in the terminal and in the report."""

from empcurate.dialogues.card import not_english
from empcurate.panels import Bars, Curves, Panel, Panels, series
from empcurate.store.manifest import StepRecord
from empcurate.store.scratch import ScratchDatabase
from empcurate.summaries import Lines, Summary, pairs, reading


def prepare(said: Summary) -> Lines:
    yield (
        f"Read {said['dialogues']:,} dialogues as `{said['format']}`, with {said['utterances']:,} "
        f"utterances and {said['examples']:,} examples."
    )
    yield from reading(said)
    if said["canned_lines"] and "canned lines" not in said["dropped"]:
        yield f"{said['canned_lines']:,} lines look canned; --drop-canned drops them."
    yield f"Masked: {pairs(said['masked']) or 'nothing'}"
    yield f"Languages: {pairs(said['languages'])}"
    if others := not_english(said):
        yield f"  The English name models cannot judge {others:,} of them, so names may remain."
    yield f"Risk: {pairs(said['risks'])}"
    yield "Redaction and the risk check both miss things: read some rows before you go on."


def panels(db: ScratchDatabase, step: StepRecord) -> Panels:
    if step.counts["tables"]["dialogues"]:
        turns = series(db, "SELECT '', len(messages), count(*) FROM dialogues")
        yield Panel("Turns in a dialogue", Curves(turns, "turns", "dialogues"))
    for name in ("masked", "risks", "languages"):
        if counts := step.counts[name]:
            yield Panel(
                name.capitalize(), Bars({"": counts}, "times" if name == "masked" else "rows")
            )
    if dropped := step.counts["dropped"]:
        yield Panel("Dropped from messages", Bars({"": dropped}, "times"))
