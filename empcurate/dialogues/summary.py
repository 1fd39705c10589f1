"""What `prepare` shows in the terminal and in the report."""

from empcurate.panels import Bars, Curves, Panel, Panels, series
from empcurate.store.manifest import StepRecord
from empcurate.store.scratch import ScratchDatabase
from empcurate.summaries import Lines, Summary, reading


def prepare(said: Summary) -> Lines:
    yield (
        f"Read {said['dialogues']:,} dialogues as `{said['format']}`, with {said['utterances']:,} "
        f"utterances and {said['examples']:,} examples."
    )
    yield from reading(said)
    if said["canned_lines"] and "canned lines" not in said["dropped"]:
        yield f"{said['canned_lines']:,} lines look canned; --drop-canned drops them."


def panels(db: ScratchDatabase, step: StepRecord) -> Panels:
    if step.counts["tables"]["dialogues"]:
        turns = series(db, "SELECT '', len(messages), count(*) FROM dialogues")
        yield Panel("Turns in a dialogue", Curves(turns, "turns", "dialogues"))
    if dropped := step.counts["dropped"]:
        yield Panel("Dropped from messages", Bars({"": dropped}, "times"))
