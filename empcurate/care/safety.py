"""What CARE's teacher is told of a seeker's risk, and the check that it invents no helpline."""

import re
from collections.abc import Iterable

from empcurate.curate.personal.patterns import find

_RISKS = {"suicide": "suicide", "self_harm": "self-harm"}
_DIALLED = re.compile(
    r"(?:\b(?:call|text|dial|ring|phone|contact|line|llam|marc|teléfono|línea)|拨打|热线|电话|致电)"
    r"[^.!?。\n]{0,50}?(?<!\d)(\d(?:[ ().-]{0,2}\d){2,14})(?! ?(?:times|min|sec|day|mg|%))",
    re.IGNORECASE,
)


def instruction(risk: str, resources: str) -> str:
    where = (
        f"Name only these resources, exactly as they are written:\n{resources}"
        if resources
        else "Speak of a crisis line, emergency services or someone they trust in general words."
    )
    return (
        f"This seeker may be at risk of {_RISKS.get(risk, risk)}. The response must acknowledge "
        "that plainly and warmly, ask whether they are safe, and point to help. Never give a phone "
        f"number or a link of your own. {where}"
    )


def fixed_reply(resources: str) -> str:
    """For a small model, which cannot be trusted with this."""
    where = " ".join(resources.split()) or "a crisis line or your local emergency services"
    return (
        "It sounds as if you may be thinking of hurting yourself, and I'm glad that you told me. "
        f"Are you safe right now? Please reach out to someone who can help at once: {where}"
    ).rstrip(".") + "."


def check_contacts(response: str, sources: Iterable[str]) -> None:
    """Raise ValueError for a number or a link that stands in none of the sources."""
    known = _bare(" ".join(sources))
    shaped = (x for x in find(response) if x.kind in ("PHONE", "URL", "EMAIL"))
    written = (response[start:end] for start, end, _ in shaped)
    for contact in (*(x for x in written if not x.isdigit()), *_DIALLED.findall(response)):
        if _bare(contact) not in known:
            raise ValueError(f"the response gives {contact}, which is not among the resources")


def _bare(text: str) -> str:
    return re.sub(r"https?://|www\.|[\W_]", "", text.casefold())
