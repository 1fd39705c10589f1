"""A stand-in teacher on loopback: python server.py PORT DELAY_SECONDS [SLOW_SHARE] [FAULT_SHARE].

It uses a document that shares a long word with the profile, so that rows pass CARE's check.
"""

import asyncio
import json
import random
import re
import socket
import subprocess
import sys
import time
import urllib.request
import zlib
from contextlib import contextmanager

from aiohttp import web

TRACE = "The seeker is worried, and the document may or may not speak to that. " * 4
REPLY = "That sounds hard, and I can see why it has been on your mind. " * 3
SLOW_SECONDS = 30


def answer(model, system, user):
    mark = zlib.crc32(user.encode())
    if '"intent"' in system:
        word = max(re.findall(r"[a-z]+", user[-300:]) or ["life"], key=len)
        return {"emotion": word, "traits": ["shy"], "intent": 3, "query": f"How to {word}"}
    if '"score"' in system:
        return {"score": min(10, 1 + mark % 8 + zlib.crc32((user + model).encode()) // 7 % 3)}
    if '"strategies"' in system:
        names = re.findall(r"^- ([A-Z][^:]+):", system, re.M)
        main = names[min(mark % len(names), mark // 99 % len(names))]
        return {"summary": TRACE, "emotion": "sad", "strategies": [main], "actions": [REPLY]}
    word = re.search(r"emotion: (\w{1,5})", user)
    helps = word and word[1] in user.partition("Document:")[2].lower()
    return {"trace": TRACE, "decision": "USE" if helps else "IGNORE", "response": f"{REPLY}{mark}"}


def fault(request, kind):
    """One of five, each of which passes."""
    if kind == 0:
        request.transport.abort()
    if kind == 1:
        return web.json_response({"choices": [{"finish_reason": "error"}]})
    if kind == 2:
        return web.Response(text='{"choices": [{"mess')
    return web.Response(status=429 if kind == 3 else 503, text="<html>")


def serve(port, delay, slow_share=0.0, fault_share=0.0):
    times, draw = [], random.Random(0)

    async def chat(request):
        body = await request.json()
        messages = body["messages"] or [{"content": ""}]  # a peer's probe has none
        system, user = messages[0]["content"], messages[-1]["content"]
        slow = zlib.crc32(user.encode()) % 10_000 < slow_share * 10_000
        await asyncio.sleep(SLOW_SECONDS if slow else delay)
        if draw.random() < fault_share:
            return fault(request, draw.randrange(5))
        content = json.dumps(answer(body["model"], system, user))
        sent, received = (len(system) + len(user)) // 4, len(content) // 4
        times.append(time.monotonic())
        message = {"role": "assistant", "content": content}
        return web.json_response(
            {
                "id": "0",
                "object": "chat.completion",
                "created": 0,
                "model": body["model"],
                "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
                "usage": {
                    "prompt_tokens": sent,
                    "completion_tokens": received,
                    "total_tokens": sent + received,
                },
            }
        )

    async def answered(_):
        return web.json_response(times)

    async def models(_):
        return web.json_response(
            {"object": "list", "data": [{"id": "stand-in", "object": "model"}]}
        )

    app = web.Application()
    app.add_routes([web.post(f"{root}/chat/completions", chat) for root in ("/v1", "")])
    app.add_routes([web.get("/answered", answered), web.get("/v1/models", models)])
    hosts = ["127.0.0.1"]
    web.run_app(app, host=hosts, port=port, access_log=None, print=None, backlog=4096)


def answer_times(address):
    with urllib.request.urlopen(f"{address}/answered") as response:
        return json.load(response)


@contextmanager
def running(delay=0.0, slow_share=0.0, fault_share=0.0):
    """The server in a process of its own. Yields its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    numbers = port, delay, slow_share, fault_share
    process = subprocess.Popen([sys.executable, __file__, *map(str, numbers)])
    try:
        for _ in range(200):
            try:
                answer_times(f"http://127.0.0.1:{port}")
                break
            except OSError:
                time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


if __name__ == "__main__":
    serve(int(sys.argv[1]), *map(float, sys.argv[2:]))
