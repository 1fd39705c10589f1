"""Progress bars, on stderr."""

import sys
from typing import TYPE_CHECKING, NoReturn

from tqdm.auto import tqdm

if TYPE_CHECKING:
    Bar = tqdm[NoReturn]


def progress_bar(label: str, total: int | None, unit: str = "row") -> "Bar":
    """In a log file, where a bar cannot redraw itself, it is printed twice a minute."""
    interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    return tqdm(
        desc=label, total=total, unit=unit, mininterval=interval, maxinterval=60, smoothing=0.05
    )


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"about {seconds / size:,.0f} {unit}"
    return f"about {seconds:.0f} seconds"
