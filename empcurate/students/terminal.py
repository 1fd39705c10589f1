"""`chat` in a terminal: a line of input is a turn."""

import logging
import sys
from collections.abc import Iterator
from contextlib import suppress

from empcurate.store.result import Result
from empcurate.students.chat import NOTICE, NoReply, chat, open_supporter
from empcurate.students.commands import ChatSettings

log = logging.getLogger(__name__)


def take_turns(settings: ChatSettings) -> Iterator[Result]:
    print(NOTICE, file=sys.stderr)
    if settings.message:
        yield chat(settings)
        return
    said: list[str] = []
    with open_supporter(settings) as supporter, suppress(KeyboardInterrupt):
        for text in _lines():
            try:
                reply = supporter.reply([*said, text])
            except NoReply as failure:
                log.warning("%s", failure)
                continue
            said += [text, reply["response"]]
            yield Result(".", reply)


def _lines() -> Iterator[str]:
    prompt = "\nYou: " * sys.stdin.isatty()
    if prompt:
        print("Type a message. Ctrl-C ends the chat, of which nothing is kept.", file=sys.stderr)
    while True:
        print(prompt, end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()
