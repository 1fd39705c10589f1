"""The local teacher. Small models cannot write JSON, so it fills the answer a field at a time."""

import asyncio
import functools
import json
from collections.abc import Mapping
from string import Template
from typing import Any

import numpy as np

from empcurate.errors import InputError
from empcurate.models.endpoint import Endpoint
from empcurate.models.generator import Generator, Job
from empcurate.models.prompts import LocalStep, fill
from empcurate.models.request import Answer, Request
from empcurate.models.weights import Weights


class LocalBackend:
    """Runs a prompt's `local` steps, and hands back JSON as a remote model would."""

    def __init__(self, endpoint: Endpoint, preload: bool) -> None:
        self.weights = Weights(endpoint.name)
        if preload:  # on the caller's thread, where Ctrl-C can end a long download
            self.weights.converted()
        self._leans: dict[str, asyncio.Task[Any]] = {}

    @functools.cached_property
    def _generator(self) -> Generator:
        return Generator(self.weights)

    def render(self, request: Request[Any]) -> str:
        steps = [step.model_dump(exclude_defaults=True) for step in request.prompt.local]
        used = {name for step in request.prompt.local for name in step.placeholders()}
        values = {name: value for name, value in request.values.items() if name in used}
        sampling = [request.temperature, request.sample, request.scored]
        shape = [self.weights.revision, list(request.form.model_fields), steps]
        return json.dumps([*shape, *sampling, values, request.given], ensure_ascii=False)

    async def complete(self, request: Request[Any], max_tokens: int) -> Answer:
        """Each step has its own length limit, so `max_tokens` plays no part."""
        fields: dict[str, Any] = dict(request.given)
        answer = Answer()
        for step in request.prompt.local:
            wanted = all(fields.get(name) in allowed for name, allowed in step.when.items())
            if step.field in request.given or not wanted:
                continue
            shown = {k: ", ".join(v) if isinstance(v, list) else v for k, v in fields.items()}
            values = {**request.values, **shown}
            job = self._job(step, values)
            length = len(job.prefix) + len(job.tokens)
            if length + step.max_tokens > self._generator.context:
                return Answer(text=f"the prompt has {length} tokens", finish="too_long")
            if step.choices:
                scores = await self._choose(step, job, values)
                value = list(step.choices.values())[int(scores.argmax())]
                if step.average:
                    value = round(float(np.exp(scores) @ list(step.choices.values())))
                if step.field == request.scored:
                    choices = map(str, step.choices.values())
                    answer.logprobs = dict(zip(choices, scores.tolist(), strict=True))
            else:
                job.temperature = request.temperature
                text = await self._generator.run(job)
                value = (fill(step.lead, values) + text if step.keep_lead else text).strip()
                if not job.complete:
                    answer.finish = "length"
            fields[step.field] = [*fields.get(step.field, []), value] if step.many else value
            answer.input_tokens = (answer.input_tokens or 0) + length
            answer.output_tokens += len(job.written)
        kept = {name: fields[name] for name in request.form.model_fields if name in fields}
        answer.text = json.dumps(kept, ensure_ascii=False)
        return answer

    async def close(self) -> None:
        if "_generator" in vars(self):
            self._generator.close()

    def _job(self, step: LocalStep, values: Mapping[str, object]) -> Job:
        shared = [{"role": "system", "content": fill(step.system, values)}] if step.system else []
        for question, reply in step.shots:
            shared += [
                {"role": "user", "content": question},
                {"role": "assistant", "content": reply},
            ]
        lead = fill(step.lead, values)
        job = self._generator.prompt(shared, fill(step.user, values), lead)
        job.sentences, job.max_tokens = step.sentences, step.max_tokens
        job.choices = [self._generator.first_token(lead, word) for word in step.choices]
        if len(set(job.choices)) < len(job.choices):
            raise InputError(
                f"Two choices for '{step.field}' start with the same token; use words that start "
                "differently in the prompt file."
            )
        return job

    async def _choose(self, step: LocalStep, job: Job, values: Mapping[str, object]) -> Any:
        """Log probabilities of the choices, with the model's lean taken out."""
        key = step.model_dump_json()
        if key not in self._leans:
            self._leans[key] = asyncio.create_task(self._lean(step, values))
        scores = await self._generator.run(job) - await asyncio.shield(self._leans[key])
        return scores - np.logaddexp.reduce(scores)

    async def _lean(self, step: LocalStep, values: Mapping[str, object]) -> Any:
        """The mean scores over the step's anchors or, without any, for an empty input."""
        system = {name: values[name] for name in Template(step.system).get_identifiers()}
        jobs = []
        for anchor in step.anchors or [{}]:
            blank = dict.fromkeys(step.placeholders(), "N/A")
            jobs.append(self._job(step, {**blank, **system, **anchor}))
        return np.mean(await asyncio.gather(*map(self._generator.run, jobs)), axis=0)
