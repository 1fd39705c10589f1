"""One CARE-like call for each row, in other tools: python drivers.py TOOL URL ROWS.jsonl OUT

Each runs in that tool's own environment, at concurrency 256, and prints how many rows it answered.
"""

import asyncio
import json
import sys
from pathlib import Path

TOOL, URL, ROWS, OUT = sys.argv[1:]
CONCURRENCY, MODEL = 256, "stand-in"
SYSTEM = "Weigh the document, decide USE or IGNORE, and reply. Answer in JSON. " * 12


def messages(text):
    return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]


def texts():
    return [json.loads(line)["text"] for line in Path(ROWS).read_text().splitlines()]


def bare():
    """A plain aiohttp loop, which stores nothing."""
    import aiohttp

    async def run():
        queue = iter(texts())

        async def worker(session):
            answers = []
            for text in queue:
                body = {"model": MODEL, "messages": messages(text)}
                async with session.post(f"{URL}/chat/completions", json=body) as reply:
                    choice = (await reply.json())["choices"][0]
                answers.append(json.loads(choice["message"]["content"]))
            return len(answers)

        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return sum(await asyncio.gather(*(worker(session) for _ in range(CONCURRENCY))))

    return asyncio.run(run())


def sdk():
    """A plain loop over `chat.completions.create`, which stores nothing."""
    import openai

    async def run():
        queue = iter(texts())

        async def worker(client):
            answers = []
            for text in queue:
                reply = await client.chat.completions.create(model=MODEL, messages=messages(text))
                answers.append(json.loads(reply.choices[0].message.content))
            return len(answers)

        async with openai.AsyncOpenAI(base_url=URL) as client:
            return sum(await asyncio.gather(*(worker(client) for _ in range(CONCURRENCY))))

    return asyncio.run(run())


def datatrove():
    """With checkpoints, and over the raw sockets that it uses for a local address."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.inference import run_inference
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    async def answer(document, generate):
        return json.loads((await generate({"messages": messages(document.text)})).text)

    config = run_inference.InferenceConfig(
        server_type="endpoint",
        endpoint_url=URL.removesuffix("/v1"),
        model_name_or_path=MODEL,
        api_key="none",
        max_concurrent_generations=CONCURRENCY,
    )
    reader = JsonlReader(str(Path(ROWS).parent), glob_pattern=Path(ROWS).name)
    writer = JsonlWriter(f"{OUT}/rows", "${rank}-${chunk_index}.jsonl", compression=None)
    saving = {"checkpoints_local_dir": f"{OUT}/checkpoints", "records_per_chunk": 1000}
    steps = [reader, run_inference.InferenceRunner(answer, config, writer, **saving)]
    LocalPipelineExecutor(steps, logging_dir=f"{OUT}/logs").run()
    return sum(len(path.read_text().splitlines()) for path in Path(OUT, "rows").iterdir())


def curator():
    import datasets
    from bespokelabs.curator import LLM

    class Asker(LLM):
        def prompt(self, row):
            return messages(row["text"])

        def parse(self, row, reply):
            return {**row, **json.loads(reply)}

    limits = {"max_requests_per_minute": 10**8, "max_tokens_per_minute": 10**12}
    server = {"base_url": URL, "max_concurrent_requests": CONCURRENCY, **limits}
    asker = Asker(model_name=MODEL, backend="openai", backend_params=server)
    table = asker(datasets.Dataset.from_dict({"text": texts()}), working_dir=OUT).dataset
    table.to_parquet(f"{OUT}/rows.parquet")
    return len(table)


if __name__ == "__main__":
    print(f"\n{globals()[TOOL]()}")
