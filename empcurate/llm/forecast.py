"""Estimating calls on rows that an earlier step of a recipe has yet to write."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from empcurate.llm.endpoint import Endpoint
from empcurate.llm.prices import NANO, price_of
from empcurate.llm.settings import EndpointOptions
from empcurate.store.manifest import Usage

VERDICT_TOKENS = 8  # in an answer that is one label or score


@dataclass
class Forecast:
    count: int = 0  # of the rows
    tokens: int = 0  # in a call about one of them
    pending: bool = False  # they are yet to be written, or to change
    exchanges: int = 1  # in a row that is a whole dialogue


def calls_for(
    options: EndpointOptions, models: Iterable[str], rows: int, sent: int, received: int
) -> dict[str, Any]:
    """The usage of one call to each model for each row."""
    total = Usage()
    for model in models:
        price = price_of(Endpoint.parse(model, options))
        cost = price.of(rows * sent, rows * received) / NANO if price else None
        total += Usage(
            calls=rows, input_tokens=rows * sent, output_tokens=rows * received, cost=cost
        )
    return {**total.model_dump(), "cached": 0}
