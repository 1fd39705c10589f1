"""A stand-in teacher for `converse`, whose dialogues depend on the prompt alone."""

import random
import re

from standin import keys_of, text_of

WORDS = """garden window letter morning kitchen river station doctor market winter neighbour ticket
    office sister teacher pocket bridge dinner school engine harbour pillow ladder orange carpet
    bottle summer meeting holiday island mirror candle basket farmer museum forest""".split()


def line(*about):
    said = random.Random(repr(about)).choices(WORDS, k=8)
    return f"It was the {' '.join(said[:4])} and the {' '.join(said[4:])}."


def outline(body):
    return re.findall(r"^\d+\. (seeker|supporter): (.*)", text_of(body), re.M)


def whole(body):
    return [
        {
            "speaker": speaker,
            "strategy": planned if speaker == "supporter" else "none",
            "text": line(text_of(body), number),
        }
        for number, (speaker, planned) in enumerate(outline(body))
    ]


def talker(body):
    keys = keys_of(body)
    if keys == ["turns"]:
        return {"turns": whole(body)}
    if keys == ["strategy", "message"]:
        planned = re.search(r"next turn is (.+?):", text_of(body))[1]
        return {"strategy": planned, "message": line(text_of(body))}
    return {"message": line(text_of(body))} if keys == ["message"] else None
