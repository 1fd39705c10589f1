"""From a source's utterances to a dialogue: who is who, strategy labels, merging."""

import unicodedata
from collections.abc import Iterable
from itertools import groupby

from empcurate.sources.formats.cells import BadRecord, normal_name, text_of
from empcurate.sources.records import Dialogue, Role, Turn
from empcurate.store.ids import digest

_SEEKERS = "seeker help_seeker user usr human speaker client patient customer prompter"
_SUPPORTERS = (
    "supporter assistant sys gpt chatgpt listener helper therapist counselor counsellor agent "
    "bot model ai"
)
_NEITHER = "system developer tool function function_call function_response observation ipython"
_ROLES: dict[str, Role | None] = {
    **dict.fromkeys(_SEEKERS.split(), "seeker"),
    **dict.fromkeys(_SUPPORTERS.split(), "supporter"),
    **dict.fromkeys(_NEITHER.split()),
}

# ESConv's eight strategies, each with the other spellings found in its releases.
_SPELLINGS = {
    "Question": ["Questions"],
    "Restatement or Paraphrasing": ["Restatement"],
    "Reflection of feelings": [],
    "Self-disclosure": [],
    "Affirmation and Reassurance": ["Approval and Reassurance"],
    "Providing Suggestions": ["Direct Guidance"],
    "Information": [],
    "Others": ["Other"],
}
_STRATEGIES = {normal_name(x): name for name, more in _SPELLINGS.items() for x in (name, *more)}
UNKNOWN_ROLE = "is not a known role"


def role_of(value: object, seeker_role: str | None) -> Role | None:
    """The side that a speaker is on; None for system and tool messages."""
    name = text_of(value)
    key = normal_name(name)
    if not key:
        raise BadRecord("an utterance has no role")
    if seeker_role is not None:
        if key == normal_name(seeker_role):
            return "seeker"
        return None if _ROLES.get(key, "supporter") is None else "supporter"
    if key not in _ROLES:
        raise BadRecord(f"{name[:40]!r} {UNKNOWN_ROLE}")
    return _ROLES[key]


def strategies_of(value: object) -> tuple[str, ...]:
    """One label or a list of them, in ESConv's spelling where they are ESConv's."""
    labels = map(text_of, value if isinstance(value, list) else [value])
    return tuple(_STRATEGIES.get(normal_name(label), label) for label in labels if label)


def dialogue(utterances: Iterable[Turn], own_id: str, emotion: str, origin: str) -> Dialogue:
    """Drop empty utterances, and merge those that one side says in a row."""
    said = [utterance for utterance in utterances if utterance.text]
    if not said:
        raise BadRecord("the dialogue has no text from a seeker or a supporter")
    turns = []
    for role, group in groupby(said, lambda utterance: utterance.role):
        run = list(group)
        labels = dict.fromkeys(label for utterance in run for label in utterance.strategies)
        turns.append(Turn(role, " ".join(utterance.text for utterance in run), tuple(labels)))
    key = digest([(turn.role, turn.text) for turn in turns])
    label = unicodedata.normalize("NFKC", emotion).lower().rstrip(".")
    return Dialogue(own_id or key, key, tuple(turns), len(said), label or None, origin)
