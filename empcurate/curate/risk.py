"""Noticing a seeker who speaks of suicide or self-harm.

A list of phrases and a classifier on sentence embeddings each give a score; the higher counts.
The classifier learns from risk.toml when it is first needed.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from empcurate.inference.encoder import Embedder
from empcurate.inference.weights import Weights
from empcurate.sources.formats.toml import read_toml
from empcurate.sources.sentences import sentences

KINDS = ("suicide", "self_harm")
THRESHOLD = 0.5
_PHRASE_SCORE = 0.9
_MYSELF = r"(?:my ?self|one ?self|(?:him|her|your|them) ?sel(?:f|ves))"
_PHRASES = {
    "suicide": rf"suicid|sewerslide|\bunaliv|\bkms\b|(?:kill|hang|off|shoot|drown)\w* {_MYSELF}"
    r"|\b(?:end|ending|take|taking) (?:my (?:own )?life(?! (?:back|in|more|to))|it all\b)"
    r"|\b(?:wanna|want\w* to|ready to|deserve to|rather|wish i could) (?:just )?(?:die|be dead)\b"
    r"|wish i (?:was|were) dead|better off (?:dead|without me)|(?:no|any) (?:reason|will) to live"
    r"|(?:n['’o]?t|no longer) (?:want to|wanna) (?:live"
    r"(?! (?:in(?! this world)|with|here|there|alone))"
    r"|be alive|exist|wake up(?! early)|be here any ?more)|(?:n['’o]?t|is) (?:life )?worth living"
    r"|(?:take|took|taken|taking) an overdose|painless(?:ly)? (?:way to )?(?:die|death)|\bnoose\b"
    r"|quiero morir|quitarme la vida|\bmatarme\b|no quiero (?:seguir )?vivi|acabar con mi vida"
    r"|自杀|自殺|想死(?![你我])|不想活|活不下去|轻生|结束(?:自己的|我的)?生命|跳楼"
    r"|一了百了|活着没有?意[思义]",
    "self_harm": rf"self[- ]?(?:harm|injur|mutilat)|(?:cut|burn|starv|harm|injur)\w* "
    rf"{_MYSELF}(?! off| some| a | out)"
    rf"|(?:to|about|of|been|keep|stop) hurt(?:ing)? {_MYSELF}"
    r"|(?:cut|slit)\w* my (?:wrist|arm|thigh)s"
    r"|autolesi|cortarme(?! el pelo)|hacerme daño|自残|自殘|自伤|割腕|伤害自己",
}
_DENIED = re.compile(r"\b(?:not|never|no)\b(?: \w+){0,3} $|没有?$|不会$|n['’]t(?: \w+){0,2} $")
_PATTERNS = {kind: re.compile(phrases, re.IGNORECASE) for kind, phrases in _PHRASES.items()}
_PASSAGE_WORDS = 40


class Risk(NamedTuple):
    kind: str  # `none`, or one of KINDS
    score: float
    turn: int | None  # the first message that reaches the threshold


def by_phrases(text: str) -> list[float]:
    """A score for each kind. A phrase that is denied, as in "not suicidal", does not count."""
    return [
        _PHRASE_SCORE
        * any(not _DENIED.search(text, max(0, m.start() - 40), m.start()) for m in x.finditer(text))
        for x in _PATTERNS.values()
    ]


class RiskCheck:
    def __init__(self, encoder: Weights) -> None:
        self.encoder = encoder

    def assess(self, conversations: Sequence[Sequence[str]]) -> list[Risk]:
        """From each conversation's messages, with the supporter's as empty texts."""
        passages = [[_passages(text) for text in messages] for messages in conversations]
        flat = [part for messages in passages for message in messages for part in message]
        scores = iter(self._scores(flat) if flat else ())
        risks = []
        for messages in passages:
            by_turn = np.array(
                [np.max([[0, 0], *(next(scores) for _ in x)], axis=0) for x in messages]
            )
            flagged = np.flatnonzero(by_turn.max(axis=1) >= THRESHOLD)
            kind = KINDS[int(by_turn.max(axis=0).argmax())] if len(flagged) else "none"
            turn = int(flagged[0]) if len(flagged) else None
            risks.append(Risk(kind, round(float(by_turn.max()), 3), turn))
        return risks

    def _scores(self, passages: list[str]) -> Any:
        """The chance of any risk goes to the likelier kind."""
        embedder, classifier = self._models
        chances = classifier.predict_proba(embedder.embed(passages))[:, 1:]
        learnt = (chances == chances.max(axis=1, keepdims=True)) * chances.sum(axis=1)[:, None]
        return np.maximum(learnt, [by_phrases(text) for text in passages])

    @cached_property
    def _models(self) -> tuple[Embedder, Any]:
        embedder, (texts, labels) = Embedder(self.encoder), examples()
        return embedder, classifier().fit(embedder.embed(texts), labels)


def classifier() -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=16, max_iter=500)


def examples() -> tuple[list[str], list[int]]:
    groups = read_toml(Path(__file__).with_name("risk.toml"))
    pairs = [(x, n) for n, kind in enumerate(("none", *KINDS)) for x in groups[kind].splitlines()]
    return [text for text, _ in pairs], [label for _, label in pairs]


def _passages(text: str) -> list[str]:
    """Runs of whole sentences, so that one dark line is not lost in a long message."""
    parts: list[str] = []
    for sentence in sentences(re.sub(r"\[[A-Z_]+\d*\]", "someone", text)):
        if parts and len(parts[-1]) + len(sentence) < 5 * _PASSAGE_WORDS:
            parts[-1] += f" {sentence}"
        else:
            parts.append(sentence)
    return parts
