"""`verify`: choose the task and where its labels come from."""

import shutil
from contextlib import closing

from empcurate.errors import InputError
from empcurate.models.runner import Runner
from empcurate.sources.locations import locate
from empcurate.store.folder import is_dataset, refuse_unfinished
from empcurate.store.result import Result
from empcurate.store.step import LABELS, open_step
from empcurate.verify.checks import Check
from empcurate.verify.filtering import filter_pool
from empcurate.verify.judging import JudgeLabeller
from empcurate.verify.label_files import FileLabeller
from empcurate.verify.labels import Item, Labeller, LabelStore
from empcurate.verify.pool import Pool
from empcurate.verify.rounds import Rounds
from empcurate.verify.settings import VerifySettings
from empcurate.verify.sheets import Sheets
from empcurate.verify.tasks import Content, load_task


def check(settings: VerifySettings) -> None:
    if (settings.labels or settings.sheets) and settings.judge:
        raise InputError("Labels come from files or from --judge, never both; leave one out.")
    for location in settings.labels:
        locate(location)
    load_task(settings.task, settings.guideline)


def verify(settings: VerifySettings) -> Result:
    check(settings)
    if not (settings.out or is_dataset(settings.dataset)):
        refuse_unfinished(settings.dataset)
        raise InputError(f"{settings.dataset} is not a dataset folder; give --out for the results.")
    task = load_task(settings.task, settings.guideline)
    name = "verify" if task.name == "empathy" else f"verify-{task.name}"
    out = settings.out or settings.dataset
    with open_step(name, out, settings, dry_run=settings.dry_run) as step:
        step.claim(*["verified"] if task.name == "empathy" else [])
        rows = Pool(settings, step) if task.name == "empathy" else Check(settings, step)
        path = (step.scratch if settings.dry_run else step.folder) / LABELS
        if settings.dry_run:
            for file in step.folder.glob(f"{LABELS}*"):  # with its write-ahead log
                shutil.copyfile(file, step.scratch / file.name)
        store = step.resources.enter_context(closing(LabelStore(path, task.name)))
        runner = Runner(step, settings)
        labeller: Labeller
        if settings.judge:
            labeller = JudgeLabeller(settings.judge, task, store, runner, settings.prompts)
        elif settings.labels or settings.sheets:
            sheets = Sheets(step.folder, task)
            labeller = FileLabeller(settings.labels, sheets, task, store, settings.text_column)
        else:
            from empcurate.verify.page import PageLabeller

            labeller = step.resources.enter_context(PageLabeller(settings, task, store))

        if settings.dry_run:
            asked = _most_asked(settings, rows, store, labeller)
            if isinstance(labeller, JudgeLabeller):
                labeller.ask([Item(0, row_id, content, None, None) for row_id, content in asked])
            return runner.estimate(rows_to_label=len(asked))
        if isinstance(rows, Check):
            return runner.finish(rows.run(step, store, labeller))
        return runner.finish(filter_pool(settings, step, rows, store, labeller))


def _most_asked(
    settings: VerifySettings, rows: Pool | Check, store: LabelStore, labeller: Labeller
) -> list[tuple[str, Content]]:
    """As many rows as may still need labels."""
    audits = store.batches("audit")
    audited = any(batch.closed and batch.facts["basis"] == labeller.basis for batch in audits)
    if isinstance(rows, Check):
        return [] if audited else rows.sample("estimate")
    rounds = Rounds(settings, rows, store)
    done = len(store.items(*(batch for batch in rounds.own() if batch.closed)))
    size = (
        0 if rounds.reason_to_stop() else min(rows.size, settings.most_in_rounds(rows.size)) - done
    )
    sample = rows.sample("rounds", max(0, size))
    sample += rows.sample("audit", 0 if audited and size <= 0 else settings.audit)
    return [(row_id, {"text": text}) for row_id, text, _ in sample]
