"""Overlap with a test set."""

from collections.abc import Iterable, Iterator

from empcurate.curate.diversity import words
from empcurate.curate.personal import mask
from empcurate.sources.describe import kind_of
from empcurate.sources.dialogues import read_dialogues
from empcurate.sources.records import Broken
from empcurate.sources.settings import DialogueOptions
from empcurate.sources.statements import read_statements

RUN = 13  # words in a row that two texts do not share by chance
SHORTEST_TURN = 8  # a shorter turn, such as "I am sorry to hear that", is in every corpus


class HeldOut:
    """A text overlaps if it is one of the set's texts, or shares 13 words in a row with one."""

    def __init__(self, locations: Iterable[str]) -> None:
        self._origins: dict[int, str] = {}
        for location in locations:
            for origin, text, least in _texts(location):
                for form in {text, mask(text)}:
                    if len(said := words(form)) >= least:
                        self._origins.update(dict.fromkeys(_runs(said), f"{origin}: {mask(text)}"))

    def match(self, texts: Iterable[str]) -> str | None:
        """Where in the test set the first overlapping text is."""
        runs = (run for text in texts for run in _runs(words(text))) if self._origins else ()
        return next((self._origins[run] for run in runs if run in self._origins), None)


def _runs(said: list[str]) -> Iterator[int]:
    return (hash(tuple(said[start : start + RUN])) for start in range(max(1, len(said) - RUN + 1)))


def _texts(location: str) -> Iterator[tuple[str, str, int]]:
    if kind_of(location) == "dialogues":
        for dialogue in read_dialogues(location, DialogueOptions()):
            if not isinstance(dialogue, Broken):
                yield from ((dialogue.origin, turn.text, SHORTEST_TURN) for turn in dialogue.turns)
    else:
        source = read_statements(location)
        name = source.files[0].name if len(source.files) == 1 else "the test set"
        yield from (
            (f"{name} line {s.line}", s.text, 1) for s in source if not isinstance(s, Broken)
        )
