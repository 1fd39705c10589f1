"""Plots as inline SVG."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from empcurate.panels import Bars, Curves, Heatmap, Series

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "empcurate",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.prop_cycle": "cycler(color=['#17665c', '#d9763f', '#6b7fb3', '#999999'])",
    "legend.frameon": False,
}


@matplotlib.rc_context(_STYLE)
def draw(chart: Bars | Curves | Heatmap) -> Markup:
    if isinstance(chart, Heatmap):
        return _heatmap(*chart)
    return _bars(*chart) if isinstance(chart, Bars) else _curves(*chart)


def _bars(series: Series, unit: str) -> Markup:
    """A group of labelled bars for each key, with a bar for each series."""
    keys = list(dict.fromkeys(key for values in series.values() for key in values))
    axes = _axes(0.9 + len(keys) * (0.1 + 0.15 * len(series)))
    thickness = 0.8 / max(1, len(series))
    for number, (name, values) in enumerate(series.items()):
        widths = [values.get(key, 0) for key in keys]
        indices = [n - 0.4 + (number + 0.5) * thickness for n in range(len(keys))]
        labels = [f"{w:,}" if isinstance(w, int) else f"{w:.2f}" for w in widths]
        axes.bar_label(axes.barh(indices, widths, thickness, label=name), labels, padding=3)
    axes.set_yticks(range(len(keys)), [str(key)[:36] for key in keys])
    axes.invert_yaxis()
    axes.margins(x=0.15, y=0.02)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    axes.set_xlabel(unit)
    return _svg(axes, len(series))


def _curves(series: Series, x: str, y: str) -> Markup:
    axes = _axes(2.8)
    for name, points in series.items():
        xs = sorted(points)
        axes.plot(xs, [points[at] for at in xs], marker="o", markersize=3, label=name)
    if all(isinstance(at, int) for points in series.values() for at in points):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=x, ylabel=y)
    axes.set_ylim(bottom=min([0, *(v for points in series.values() for v in points.values())]))
    return _svg(axes, len(series))


def _heatmap(values: Sequence[Sequence[float]], labels: Sequence[str], x: str, y: str) -> Markup:
    axes = _axes(2.2 + 0.25 * len(labels))
    most = max(map(max, values))
    axes.pcolormesh(values, cmap="BuGn", vmin=0, vmax=most * 1.8)
    for row, cells in enumerate(values):
        for column, value in enumerate(cells):
            axes.text(column + 0.5, row + 0.5, f"{round(value, 2):g}", ha="center", va="center")
    ticks, names = [n + 0.5 for n in range(len(labels))], [label[-28:] for label in labels]
    axes.set_xticks(ticks, names, rotation=35, ha="right")
    axes.set_yticks(ticks, names)
    axes.invert_yaxis()
    axes.set(xlabel=x, ylabel=y)
    return _svg(axes, 1)


def _axes(height: float) -> Any:
    return Figure((5.4, height), layout="constrained").subplots()


def _svg(axes: Any, series: int) -> Markup:
    if series > 1:
        axes.figure.legend(loc="outside upper right", ncols=min(series, 4))
    text = io.StringIO()
    axes.figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
    )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])  # matplotlib escapes its texts
