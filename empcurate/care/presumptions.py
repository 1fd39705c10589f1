"""Noticing that an article is about a person or an event that the seeker never spoke of.

Embeddings put a break-up close to a bereavement, and one's own trouble close to a friend's.
It knows English only.
"""

import re

_SUBJECTS = [
    re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for words in (
        r"die[ds]?|dying|dead|death|pass(?:ed|ing) away|funeral|grie(?:f|ving)|killed",
        r"suicid\w+|kill(?:ing)? (?:my|him|her)self",
        r"cheat\w*|affairs?|unfaithful|infidelity",
        r"abus\w+|violen\w+|rap(?:e|ed|ist)|assault\w*|hits? me",
        r"alcohol\w*|drink\w*|drunk|drugs?|addict\w*|sober",
        r"pregnan\w+|miscarriage|abortion",
        r"sex\w*|intima\w+|porn\w*",
        r"(?:girl|boy) ?friends?|gf|bf|wife|husband|spouse|partner|fianc\w+|ex|marri\w+|divorc\w+"
        r"|br(?:eak|oke)\w*[ -]?up|dating|relationship",
        r"friend\w*|budd(?:y|ies)|mates?",
        r"sons?|daughters?|child(?:ren)?|kids?|bab(?:y|ies)|teen\w*",
        r"mom|mum|mother|dad|father|parents?",
        r"brothers?|sisters?|siblings?",
    )
]


def presumes(title: str, said: str) -> bool:
    """Whether the title names a subject that is nowhere in what the seeker has `said`."""
    # A seeker's relationship is with a partner, but a title's can be with anyone.
    title = re.sub(r"(?i)\brelationship\b", "", title)
    return any(subject.search(title) and not subject.search(said) for subject in _SUBJECTS)
