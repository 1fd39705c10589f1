"""Variants that say the opposite in nearly the same words, which embeddings score as alike.

"You are not alone" must become neither "You are alone" nor "I am not alone". English only.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
import Stemmer

_TOKEN = re.compile(r"[a-z]+(?:'[a-z]+)?|[,.;:!?]")
_NEGATOR = re.compile(
    r"not|no|never|nobody|nothing|none|nowhere|neither|cannot|without|hardly|barely|\w+n't"
    r"|(?:do|does|did|is|are|was|were|ca|wo|could|would|should|have|has|ai)nt"
)
_CLAUSE_END = re.compile(r"[,.;:!?]|but|and|because|although|though|so")
_SUBJECT = re.compile(r"(i|you|he|she|they|my|your|his|her|their)(?:'\w+)?")
_OWNERS = {"my": "i", "your": "you", "his": "he", "her": "she", "their": "they"}
# Words that say too little to tell which claim is meant.
_LIGHT = re.compile(
    r"me|we|us|our|it|it's|its|that|that's|this|an?|the|am|is|are|was|were|be|been|being"
    r"|do|does|did|have|has|had|will|would|can|could|should|to|of|in|on|at|for|with|as|if|what"
    r"|how|when|there|all|or|just|very|really|too|also"
)
_stem = Stemmer.Stemmer("english").stemWord


class Reversals:
    """The job. Raise `fingerprint` whenever the rules change."""

    name, batch, fingerprint = "reversals", 20_000, "1"
    uses_gpu = False
    inputs: tuple[str, ...] = ("root", "text")
    outputs = pa.schema([("reversal", pa.string())])

    def __call__(self, rows: pa.Table) -> pa.Table:
        found = map(reversal, rows["root"].to_pylist(), rows["text"].to_pylist())
        return pa.table([list(found)], schema=self.outputs)


def reversal(root: str, variant: str) -> str | None:
    """`negation` if one was added, lost or moved; `roles` if someone else now does or feels it."""
    first, second = _claims(root), _claims(variant)
    moved = first.denied & second.affirmed
    if first.negations != second.negations or moved:
        return "negation"
    if any(first.subjects.get(word, who).isdisjoint(who) for word, who in second.subjects.items()):
        return "roles"
    return None


@dataclass(frozen=True, slots=True)
class _Claims:
    negations: int
    denied: set[str]  # the first word after each negation
    affirmed: set[str]  # words that come after no negation in their clause
    subjects: dict[str, set[str]]  # the first word that follows a pronoun -> those pronouns


@lru_cache(maxsize=64)
def _claims(text: str) -> _Claims:
    negations, negated, subject = 0, False, None
    denied: list[str] = []
    scopes: dict[bool, set[str]] = {True: set(), False: set()}
    subjects: dict[str, set[str]] = {}
    for token in _TOKEN.findall(text.lower().replace("’", "'")):
        kind, word = _read(token)
        if kind == "negator":
            negations, negated = negations + 1, True
        elif kind == "end":
            negated, subject = False, subject if word == "so" else None
        elif kind == "subject":
            subject = word
        elif kind == "content":
            scopes[negated].add(word)
            if negated and len(denied) < negations:
                denied.append(word)
            if subject:
                subjects.setdefault(word, set()).add(subject)
            subject = None
    return _Claims(negations, set(denied), scopes[False] - scopes[True], subjects)


@lru_cache(maxsize=65536)
def _read(token: str) -> tuple[str, str]:
    if pronoun := _SUBJECT.fullmatch(token):
        return "subject", _OWNERS.get(pronoun[1], pronoun[1])
    for kind, pattern in (("negator", _NEGATOR), ("end", _CLAUSE_END), ("light", _LIGHT)):
        if pattern.fullmatch(token):
            return kind, token
    return "content", _stem(token)
