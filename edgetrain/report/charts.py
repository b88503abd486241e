"""Charts as SVG images that a page embeds. An image can run no script, whatever its labels say."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from edgetrain.report.blocks import Chart
from edgetrain.text import printable

Drawing = ParamSpec("Drawing")
Groups = Mapping[str, Mapping[str, float]]  # a row's name -> a series' name -> value

# The first six are Okabe and Ito's, which colour-blind people can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
COLOURS += ["#6a3d9a", "#8c8c00", "#8c564b", "#555555"]
WHITE_BETWEEN = LinearSegmentedColormap.from_list("", ["#d55e00", "white", "#0072b2"], 255)

_WIDTH = 4.6  # inches, at which the text can still be read on a phone
_STYLE = {
    "axes.prop_cycle": f"cycler('color', {COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "legend.columnspacing": 0.8,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.4,
    "svg.fonttype": "none",  # the browser's fonts know more scripts than matplotlib's
    "svg.hashsalt": "edgetrain",  # the same bytes each time
    "text.parse_math": False,
}


def chart(
    draw: Callable[Concatenate[Axes, Drawing], float | tuple[float, float]],
) -> Callable[Concatenate[str, Drawing], Chart]:
    """Turns a function that draws, and returns a height or size in inches, into one of a title."""

    @wraps(draw)
    def make(title: str, /, *arguments: Drawing.args, **keywords: Drawing.kwargs) -> Chart:
        svg = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(layout="constrained")
            size = draw(figure.add_subplot(), *arguments, **keywords)
            figure.set_size_inches(size if isinstance(size, tuple) else (_WIDTH, size))
            figure.savefig(svg, format="svg", metadata={"Date": None})
        return Chart(
            title, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        )

    return make


def short(name: str, most: int = 20) -> str:
    text = printable(name)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def legend_above(axes: Axes) -> None:
    """Unlike matplotlib's own choice, it keeps the labels that start with an underscore."""
    drawn: list[Any] = [*axes.lines, *axes.containers]
    shown = [each for each in drawn if not each.get_label().startswith("_child")]
    names = [f"\u200b{each.get_label()}" for each in shown]
    columns = max(1, 52 // (max(map(len, names)) + 4))
    axes.figure.legend(shown, names, ncols=columns, loc="outside upper center")


def _series(groups: Groups) -> dict[str, np.ndarray]:
    names = dict.fromkeys(name for group in groups.values() for name in group)
    return {name: np.array([group.get(name, 0) for group in groups.values()]) for name in names}


def _name_rows(axes: Axes, groups: Groups, series: int) -> None:
    axes.set_yticks(range(len(groups)), [short(name, 22) for name in groups])
    axes.invert_yaxis()
    if series > 1:
        legend_above(axes)


@chart
def stacked_bars(axes: Axes, groups: Groups, unit: str) -> float:
    series, left = _series(groups), np.zeros(len(groups))
    for name, values in series.items():
        bars = axes.barh(range(len(groups)), values, left=left, label=name)
        left = left + values
    axes.bar_label(bars, [f"{total:,.1f}".removesuffix(".0") for total in left], padding=3)
    axes.set(xlabel=unit, xlim=(0, 1.2 * left.max() or 1))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    _name_rows(axes, groups, len(series))
    return 1 + 0.28 * len(groups)


@chart
def shares(axes: Axes, groups: Groups, unit: str = "% used") -> float:
    series = _series(groups)
    for n, (name, values) in enumerate(series.items()):
        rows = np.arange(len(groups)) + (n + 0.5) * 0.8 / len(series) - 0.4
        bars = axes.barh(rows, np.minimum(values, 105), 0.8 / len(series), label=name)
        texts, backing = (
            [f"{value:,.1f}%" * bool(value) for value in values],
            {"color": "white", "pad": 0},
        )
        axes.bar_label(bars, texts, padding=3, fontsize=8, bbox=backing)
    axes.axvline(100, color="0.4", linestyle=":")
    axes.set(xlabel=unit, xlim=(0, 125), xticks=range(0, 101, 25))
    _name_rows(axes, groups, len(series))
    return 1 + 0.17 * len(series) * len(groups)


@chart
def curve(axes: Axes, values: Sequence[float], x_name: str, y_name: str) -> float:
    axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 40 else "")
    axes.set(xlabel=x_name, ylabel=y_name, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return 3.4


@chart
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


@chart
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
