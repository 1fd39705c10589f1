"""`distill`: run CARE's steps on each example, and write the tables."""

import logging

from empcurate.care.knowledge import Knowledge, open_knowledge
from empcurate.care.outcome import outcome
from empcurate.care.pairing import MatchedPairing, PaperPairing
from empcurate.care.settings import DEFAULT_NOISE, DistillSettings
from empcurate.care.tables import CareTables
from empcurate.care.teacher import make_teacher, prompt_files
from empcurate.models.prompts import load_prompts
from empcurate.models.runner import Runner
from empcurate.sources.dialogues import read_dialogues
from empcurate.sources.examples import Examples
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.manifest import ModelUse
from empcurate.store.result import Result
from empcurate.store.step import Step, open_step
from empcurate.store.tables import WRITES

log = logging.getLogger(__name__)

NOTE = (
    "CARE (*Mitigating Knowledge Intrusion for Empathetic Dialogue via Intent-Gated Retrieval and "
    "Conflict-Aware Reasoning*, anonymous ACL submission). The teacher wrote the profiles, traces "
    "and responses. The `rejected` replies in `dpo` are bad on purpose."
)
MATCHED_NOTE = (
    "The pairing is matched, which is not the paper's: the two rows that share an `example_id` "
    "differ in the document, and one pair prefers USE and the other IGNORE."
)


def check(settings: DistillSettings) -> None:
    read_dialogues(settings.dialogues, settings)
    open_knowledge(settings, settings.retriever)


def distill(settings: DistillSettings) -> Result:
    matched = settings.pairing == "matched"
    if matched and settings.noise != DEFAULT_NOISE:
        log.warning("--noise has no effect on matched pairs, in which every example gets both.")
    dialogues = read_dialogues(settings.dialogues, settings)
    examples = Examples(dialogues, settings, settings.seed, settings.holdout)
    names = ["profile", "winner", "loser", "reply", *(["dismisser"] if matched else [])]
    prompts = load_prompts(prompt_files(settings.retrieval.grounded, *names), settings.prompts)
    knowledge = open_knowledge(settings, settings.retriever)
    with open_step("distill", settings.out, settings, dry_run=settings.dry_run) as step:
        step.claim(*WRITES["distill"])
        step.record.inputs = [dialogues.as_input("dialogues")]
        step.record.notes = [NOTE, *([MATCHED_NOTE] if matched else [])]
        runner = Runner(step, settings)
        model = runner.model("teacher", settings.teacher)
        teacher = make_teacher(model, prompts, settings.retrieval.grounded)
        step.record.models += [ModelUse(role="relevance check", name=n) for n in teacher.checks]
        _credit(step, settings, knowledge)
        pairing = (MatchedPairing if matched else PaperPairing)(
            settings, step, examples, teacher, knowledge
        )
        pairing.run(runner)
        if settings.dry_run:
            return runner.estimate(examples=pairing.counts["examples"], pairs=pairing.pairs)
        # A paper run from before `example_id` keeps its bytes, and so its audits and students.
        earlier = step.manifest.steps.get("distill")
        if earlier and "retrieval" not in earlier.counts and not settings.retrieval.grounded:
            counts = pairing.write(CareTables(step, example_ids=False))
        else:
            counts = {**pairing.write(CareTables(step)), "retrieval": settings.retrieval.as_fact()}
        result = runner.finish(counts)
        result.summary |= outcome(settings, result, step.record.usage)
        return result


def _credit(step: Step, settings: DistillSettings, knowledge: Knowledge) -> None:
    """Record the articles and their encoder. Those from `supplement` bring their own notes."""
    if knowledge.encoder:
        step.record.models.append(knowledge.encoder.use("retriever"))
    for location, source in zip(settings.locations, knowledge.sources, strict=True):
        if not is_dataset(location):
            step.record.inputs.append(source.as_input("articles"))
            continue
        folder = Folder(location)
        step.read_from(folder, "articles")
        earlier = folder.manifest.fact("queries_from") or {}
        same_seed = earlier.get("seed") == settings.seed
        if settings.holdout > (earlier.get("holdout", 0) if same_seed else 0):
            log.warning(
                "The articles in %s answer the queries of a run with another test split, so they "
                "may fit this one's test dialogues too well; use the same --holdout and --seed.",
                location,
            )
