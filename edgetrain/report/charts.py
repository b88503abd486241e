"""Charts as SVG images that a page embeds. An image can run no script, whatever its labels say."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from edgetrain.text import printable

Drawing = ParamSpec("Drawing")
Groups = Mapping[str, Mapping[str, float]]  # a row's name -> a series' name -> value

_STYLE = {
    "axes.prop_cycle": "cycler('color', ['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9'])",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser's fonts know more scripts than matplotlib's
    "svg.hashsalt": "edgetrain",  # the same bytes each time
    "text.parse_math": False,
}
_MOST_NAMED_CLASSES = 20


@dataclass(frozen=True)
class Chart:
    title: str
    url: str


def _chart(
    draw: Callable[Concatenate[Axes, Drawing], float],
) -> Callable[Concatenate[str, Drawing], Chart]:
    """Turns a function that draws, and returns the height in inches, into one of a title."""

    @wraps(draw)
    def make(title: str, /, *arguments: Drawing.args, **keywords: Drawing.kwargs) -> Chart:
        svg = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(layout="constrained")
            figure.set_size_inches(6, draw(figure.add_subplot(), *arguments, **keywords))
            figure.savefig(svg, format="svg", metadata={"Date": None})
        return Chart(
            title, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        )

    return make


def _series(groups: Groups) -> dict[str, np.ndarray]:
    names = dict.fromkeys(name for group in groups.values() for name in group)
    return {name: np.array([group.get(name, 0) for group in groups.values()]) for name in names}


def _name_rows(axes: Axes, groups: Groups, series: int) -> None:
    axes.set_yticks(range(len(groups)), map(printable, groups))
    axes.invert_yaxis()
    if series > 1:
        axes.legend(ncols=series, loc="lower left", bbox_to_anchor=(0, 1), columnspacing=1)


@_chart
def stacked_bars(axes: Axes, groups: Groups, unit: str) -> float:
    series, left = _series(groups), np.zeros(len(groups))
    for name, values in series.items():
        bars = axes.barh(range(len(groups)), values, left=left, label=name)
        left = left + values
    axes.bar_label(bars, [f"{total:,.0f}" for total in left], padding=3)
    axes.set(xlabel=unit, xlim=(0, 1.15 * left.max()))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    _name_rows(axes, groups, len(series))
    return 1 + 0.35 * len(groups)


@_chart
def shares(axes: Axes, groups: Groups) -> float:
    series = _series(groups)
    for n, (name, values) in enumerate(series.items()):
        rows = np.arange(len(groups)) + (n + 0.5) * 0.8 / len(series) - 0.4
        bars = axes.barh(rows, np.minimum(values, 105), 0.8 / len(series), label=name)
        texts, backing = [f"{value:,.1f}%" for value in values], {"color": "white", "pad": 0}
        axes.bar_label(bars, texts, padding=3, fontsize=8, bbox=backing)
    axes.axvline(100, color="0.4", linestyle=":")
    axes.set(xlabel="% used", xlim=(0, 125), xticks=range(0, 101, 25))
    _name_rows(axes, groups, len(series))
    return 1.2 + 0.42 * len(groups)


@_chart
def curve(axes: Axes, values: Sequence[float], x_name: str, y_name: str) -> float:
    axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 40 else "")
    axes.set(xlabel=x_name, ylabel=y_name, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return 3.4


@_chart
def histograms(axes: Axes, samples: Mapping[str, np.ndarray], x_name: str, y_name: str) -> float:
    end = max(int(values.max()) for values in samples.values()) + 1
    step = -(-end // 40)
    for name, values in samples.items():
        axes.hist(values, (np.arange(0, end + step, step) - 0.5).tolist(), alpha=0.6, label=name)
    axes.set(xlabel=x_name, ylabel=y_name)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return 3.4


@_chart
def confusion(axes: Axes, counts: np.ndarray, classes: Sequence[str]) -> float:
    axes.imshow(counts, cmap="Blues", interpolation="none")
    axes.set(xlabel="predicted", ylabel="true")
    if len(classes) <= _MOST_NAMED_CLASSES:
        names = [text if len(text) < 21 else f"{text[:19]}…" for text in map(printable, classes)]
        slanted = max(map(len, names)) > 3
        axes.set_yticks(range(len(names)), names)
        axes.set_xticks(
            range(len(names)), names, rotation=45 * slanted, ha="right" if slanted else "center"
        )
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if counts[row, column] > counts.max() / 2 else "black"
            axes.text(
                column, row, counts[row, column], ha="center", va="center", color=colour, size=8
            )
    return 4.8


@_chart
def front(
    axes: Axes,
    points: Mapping[str, Sequence[tuple[int, float]]],
    best: Sequence[tuple[int, float]],
    y_name: str,
) -> float:
    axes.plot(*zip(*best, strict=True), color="0.5", label="best", zorder=0)
    for (name, each), marker in zip(points.items(), "os^Dv<>PX", strict=False):
        axes.plot(*zip(*each, strict=True), marker, alpha=0.8, label=name)
    axes.set_xscale("log", base=2)
    axes.set(xlabel="bytes of flash", ylabel=y_name)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.legend()
    return 3.8
