"""What a server's error means: stop the run, fail this call, or ask in another way."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from empcurate.errors import RunStopped
from empcurate.llm.endpoint import Endpoint
from empcurate.llm.request import Answer, Fault

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|spend_limit_exceeded"
)
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown) model|not a valid model|model.{0,80}not (exist|found)", re.I
)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (model|context) length|prompt is too long", re.I
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|content exists risk", re.I)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_LONGEST_WAIT = 600


def interpret(endpoint: Endpoint, status: int, text: str, headers: Mapping[str, str]) -> Answer:
    """Return what will always be this request's answer, or raise Fault or RunStopped."""
    name = endpoint.label
    if status == 402 or _NO_CREDIT.search(text):
        raise RunStopped(
            f"The account behind {name} has no credit left; add some, then run the same command "
            "to resume."
        )
    if status in (401, 403):
        remedy = (
            f"check the key in {endpoint.key_env} and its access to the model"
            if endpoint.key_env
            else "put its key in a variable and add ,key_env=VARIABLE to the model"
        )
        raise RunStopped(f"The server of {name} refused the key (HTTP {status}); {remedy}.")
    if status in (404, 405) or (status < 500 and _NO_MODEL.search(text)):
        raise RunStopped(
            f"{endpoint.url} does not serve the model {name} (HTTP {status}); check the model's "
            "name, and that the URL ends as the server expects, usually in /v1."
        )
    detail = f"HTTP {status}: {text}"
    if status == 429:
        wait = _retry_after(headers)
        if wait and wait > _LONGEST_WAIT:
            raise RunStopped(
                f"The server of {name} allows no calls for {wait / 60:.0f} minutes; run the same "
                "command then to resume."
            )
        raise Fault("rate_limited", detail, wait=wait)
    if status == 413 or _TOO_LONG.search(text):
        return Answer(text=detail, finish="too_long")
    if status >= 500 or status in (408, 409):
        wait = min(_retry_after(headers) or 0, _LONGEST_WAIT) if "retry-after" in headers else None
        raise Fault("server_error", detail, wait=wait, maybe_billed=status in (504, 524))
    if _FILTERED.search(text):
        return Answer(text=detail, finish="refusal")
    raise Fault("bad_request", detail, retry=False)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        if value := headers.get("retry-after"):
            if ":" in value:
                return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
            return float(value)
    except ValueError:
        return None
    # These say when a limit is whole again, as in 6m0s; part of it is back much sooner.
    resets = [
        sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+\.?\d*)(ms|s|m|h)", value))
        for kind in ("requests", "tokens")
        if (value := headers.get(f"x-ratelimit-reset-{kind}"))
    ]
    return min(*resets, 60) if resets else None
