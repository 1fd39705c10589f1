"""`train`: choose the table, run the method's trainer, and leave a model folder."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from empcurate.errors import InputError, RunStopped, missing_extra
from empcurate.inference.weights import Weights
from empcurate.llm.endpoint import local_name
from empcurate.store.commit import locked
from empcurate.store.files import disk_errors_explained, disk_full
from empcurate.store.folder import Folder
from empcurate.store.manifest import public_name
from empcurate.store.result import Result
from empcurate.students.arguments import DEFAULTS, SEQ2SEQ, overrides
from empcurate.students.checkpoints import ModelFolder
from empcurate.students.commands import TrainSettings

log = logging.getLogger(__name__)

_REPORTED = ("loss", "reward", "rewards/accuracies", "completions/clipped_ratio")


def check(settings: TrainSettings) -> None:
    if not all(map(find_spec, ("trl", "peft", "accelerate"))):
        raise missing_extra("`train`", "train")
    overrides(settings.set)
    is_seq2seq = bool(Weights(local_name(settings.model)).config.get("is_encoder_decoder"))
    if is_seq2seq != (settings.method in SEQ2SEQ):
        wanted = SEQ2SEQ.get(settings.method, "a chat model")
        raise InputError(f"--method {settings.method} trains {wanted}; give --model one.")


def train(settings: TrainSettings) -> Result:
    folder = Folder(settings.dataset)
    table = _table(folder, settings)
    check(settings)
    own, weights = overrides(settings.set), Weights(local_name(settings.model))
    basis = {
        **{name: getattr(settings, name) for name in ("method", "lora", "limit", "seed")},
        "data": folder.manifest.fingerprint(table, ""),
        "model": weights.revision,
        **({"sample": settings.sample} if settings.sample else {}),
        **own,
    }
    out = ModelFolder(Path(settings.out), basis)
    first = os.environ.get("RANK", "0") == "0"  # of the processes under `accelerate launch`
    with disk_errors_explained(out.path), ExitStack() as stack:
        if first:
            stack.enter_context(locked(out.path))
        if done := out.summary():
            log.info("%s is already trained with these settings.", out.path)
            return Result(out.path, done if first else {})

        from empcurate.students.trainers import make_trainer, save

        stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(_failures_explained(out.path))
        checkpoint = out.checkpoint()
        trainer, counts = make_trainer(settings, own, weights, folder, table)
        if first:
            out.record(None)
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        save(trainer, out.path)
        if not first:
            return Result(out.path, {})
        summary = {
            "method": settings.method,
            "model": public_name(weights.name),
            "table": table,
            **counts,
            **({"retrieval": fact} if (fact := folder.manifest.fact("retrieval")) else {}),
            "steps": trainer.state.global_step,
            "resumed_from": checkpoint and checkpoint.name,
            "metrics": _metrics(trainer.state.log_history),
        }
        out.record(summary)
        return Result(out.path, summary)


def _table(folder: Folder, settings: TrainSettings) -> str:
    fitting = list(DEFAULTS[settings.method])
    fitting += ["rows"] * ("rows" in folder.manifest.table_names())  # from a user's own file
    if settings.table and settings.table not in fitting:
        raise InputError(f"--method {settings.method} trains on {' or '.join(fitting)}; name that.")
    return folder.first_with_rows(
        [settings.table] if settings.table else fitting, "train", "build the table first"
    )


def _metrics(history: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """The first and the last value that the trainer logged of each."""
    series = {name: [entry[name] for entry in history if name in entry] for name in _REPORTED}
    return {name: {"first": v[0], "last": v[-1]} for name, v in series.items() if v}


@contextmanager
def _failures_explained(out: Path) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (RuntimeError, SafetensorError) as error:
        if re.search(r"out of memory|can't allocate", str(error)):
            raise RunStopped(
                "The model does not fit in memory; add --lora, or --set "
                "per_device_train_batch_size=1."
            ) from error
        if re.search(r"No space left|too large|write failed|unexpected pos|iostream", str(error)):
            raise disk_full(out) from error
        raise
