"""What a MODEL string names: where the model is, which key it gets, and its limits."""

import os
import re
from dataclasses import dataclass, fields
from urllib.parse import urlsplit

from empcurate.errors import InputError
from empcurate.llm.settings import MODEL_FORMS, EndpointOptions
from empcurate.store.manifest import public_name

OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Endpoint:
    name: str
    url: str | None  # None for a local model
    key_env: str | None
    options: EndpointOptions

    @classmethod
    def parse(cls, model: str, defaults: EndpointOptions) -> "Endpoint":
        """No message here repeats `model`: a mistaken one may hold a key."""
        target, *pairs = (part.strip() for part in model.split(","))
        values = {field.name: getattr(defaults, field.name) for field in fields(EndpointOptions)}
        own = {
            k.strip().replace("-", "_"): v.strip() for k, _, v in (p.partition("=") for p in pairs)
        }
        key_env = own.pop("key_env", None)
        if not own.keys() <= values.keys():
            raise InputError(
                f"A model has an unknown option; use MODEL,OPTION=VALUE with key_env, "
                f"{', '.join(values)}."
            )
        options = EndpointOptions(**{**values, **own})
        if key_env is not None and not os.environ.get(key_env):
            raise InputError(
                "The variable that key_env names is not set; export it, and give key_env its "
                "name, not the key."
            )
        if target.startswith("local:") or os.path.isfile(f"{local_name(target)}/config.json"):  # noqa: PTH113
            name, url = local_name(target), None
        else:
            name, at, address = target.partition("@http")
            if not at and (
                "://" in name or urlsplit(f"//{name.partition('@')[2]}").netloc.count(":")
            ):
                raise InputError(
                    "A model's server is written NAME@http://HOST:PORT/v1; correct it."
                )
            url = _checked_url(f"http{address}") if at else openai_url()
            if key_env is None and url == openai_url():
                key_env = "OPENAI_API_KEY"
        if not name:
            raise InputError(f"A model has no name; write {MODEL_FORMS}")
        if url is None and options.batch_api:
            raise InputError("A local model has no Batch API; add ,batch_api=true to the others.")
        return cls(name, url, key_env, options)

    @property
    def label(self) -> str:
        """The name for messages, the manifest and the card. It has no address."""
        return public_name(self.name) if self.url else f"local:{public_name(self.name)}"

    @property
    def address(self) -> str:
        return f"{self.name}@{self.url}"

    @property
    def other_host(self) -> str | None:
        host = urlsplit(self.url or "").hostname or "localhost"
        return None if re.fullmatch(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1", host) else host

    @property
    def key(self) -> str | None:
        key = os.environ.get(self.key_env or "", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_env} holds characters that no key has; export it again.")
        return key or None

    def check(self) -> None:
        """Refuse, without a call, a model that cannot work."""
        if self.url is None:
            from empcurate.inference.weights import Weights

            Weights(self.name).use("any")
        elif self.key is None and self.url == OPENAI_URL:
            raise InputError(
                f"{self.name} is taken as an OpenAI model and OPENAI_API_KEY is not set; set it, "
                "or name a server as NAME@URL."
            )


def local_name(model: str) -> str:
    """The Hub id or the folder. A shell leaves a ~ after `local:` as it is."""
    return os.path.expanduser(model.removeprefix("local:"))  # noqa: PTH111


def openai_url() -> str:
    """The one endpoint that OPENAI_API_KEY belongs to."""
    return _checked_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("A model's URL is not valid; write it as http://HOST:PORT/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            "A model's URL holds a password or query, which would be stored; put the key in a "
            "variable and add ,key_env=VARIABLE."
        )
    return url.rstrip("/").removesuffix("/chat/completions")
