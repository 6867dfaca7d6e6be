"""Matplotlib figures in the page's style, as images that need no file."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hornbeam._engine import F32, F64, Array
from hornbeam._report.naming import format_value
from hornbeam._report.page import Chart, Section, printable
from hornbeam._tabular.columns import Column

COLORS = ("#1f6fb2", "#d9730d", "#1a8f6b", "#b5519c", "#7a6a1c", "#4aa8d8")
BLUE, ORANGE, GREEN, GREY = *COLORS[:3], "#9aa3ab"
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
DOTS: dict[str, Any] = {"s": 9, "linewidths": 0, "rasterized": True}

_WIDTH, _HEIGHT = 4.4, 3.1
_SKEWED_MEDIAN, _SKEWED_RATIO, _FEWEST_SKEWED = 0.2, 15, 8
_INK = "#2b333b"
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": _INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 10,
    "grid.color": "#e9ecef",
    "lines.markersize": 4,
    "savefig.dpi": 170,
    "svg.fonttype": "none",  # The browser sets the text, and has fonts for more scripts.
    "svg.hashsalt": "hornbeam",  # Or else ids are random.
    "text.color": _INK,
    "text.parse_math": False,
    "xtick.color": _INK,
    "ytick.color": _INK,
}
_ONE_AT_A_TIME = threading.Lock()  # Matplotlib's settings belong to the whole process.


@contextmanager
def chart(
    section: Section,
    title: str,
    caption: str,
    *,
    legend: Sequence[str] = (),
    colors: Sequence[str] = COLORS,
    lines: int = 0,
) -> Iterator[Any]:
    """Yield axes, and add what was drawn on them to the section.

    `legend` names the `colors`. `lines` of labels down the side make the chart taller.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _STYLE]):
        size = _WIDTH, max(_HEIGHT, 0.9 + 0.24 * lines)
        figure = Figure(size, layout="constrained")
        axes = figure.subplots()
        axes.locator_params(nbins=5)
        yield axes
        drawing = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(drawing, format="svg", metadata=metadata)
    image = "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
    section.charts.append(Chart(title, caption, image, list(zip(legend, colors, strict=False))))


def shorten(name: str, most: int = 20) -> str:
    """Shorten a name for an axis. Long names often differ only at one end, so it keeps both."""
    name = printable(name)
    most = most * 3 // 5 if max(map(ord, name), default=0) >= 0x2E80 else most  # Wide scripts.
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def label_rows(axes: Any, names: Sequence[str], most: int = 20) -> None:
    """Label the lines at y = 0, 1, 2, from the top down."""
    axes.set_yticks(range(len(names)), [shorten(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)


def show_percentages(*axis: Any) -> None:
    """Label shares on these axes as percentages."""
    for each in axis:
        each.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def is_skewed(values: Array) -> bool:
    """Whether most values would crowd the low end of a linear axis, but not of a log one."""
    values = values[np.isfinite(values)]
    if len(np.unique(values[values > 0])) < _FEWEST_SKEWED:
        return False
    low, middle, high = np.quantile(values, [0.005, 0.5, 0.995])
    is_crowded = middle - low <= _SKEWED_MEDIAN * (high - low)
    return bool(is_crowded and high >= _SKEWED_RATIO * _least_size(values))


def _least_size(values: Array) -> float:
    """The size below which values need not be told apart."""
    return float(max(-np.quantile(values, 0.005), np.quantile(values[values > 0], 0.02)))


def log_if_skewed(axis: Any, values: Array) -> bool:
    """Make a labelled axis logarithmic if the values are skewed, and say whether they are."""
    if not is_skewed(values):
        return False
    values = values[np.isfinite(values)]
    use_log_scale(axis, None if values.min() > 0 else 10 ** np.floor(np.log10(_least_size(values))))
    return True


def use_log_scale(axis: Any, linear_below: float | None = None) -> None:
    """Make a labelled axis logarithmic. One that must hold 0 is linear near it."""
    set_scale = axis.axes.set_xscale if axis.axis_name == "x" else axis.axes.set_yscale
    if linear_below is None:
        set_scale("log")
        axis.set_major_locator(_log_ticks())
    else:
        set_scale("symlog", linthresh=linear_below, linscale=0.5)
        axis.get_major_locator().set_params(numticks=6)
    # The usual labels of powers need the maths that the style turns off.
    axis.set_major_formatter(lambda value, _: _short_number(value))
    axis.set_minor_formatter(lambda *_: "")
    axis.set_label_text(f"{axis.get_label_text()} (log scale)")


def _log_ticks() -> Any:
    from matplotlib.ticker import LogLocator

    class RoundNumbers(LogLocator):
        """Powers of ten, and round numbers between them where the axis has room."""

        def tick_values(self, vmin: float, vmax: float) -> Any:
            decades = np.log10(vmax / vmin) if vmin > 0 else np.inf
            steps = (1, 2, 5) if decades < 1.8 else (1, 3) if decades < 3 else (1,)
            return LogLocator(subs=steps, numticks=7).tick_values(vmin, vmax)

    return RoundNumbers()


def _short_number(value: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def scale_for_column(axes: Any, column: Column, values: Array) -> None:
    """Suit the labelled x axis to a column: dates and times by name, or a log scale if skewed."""
    if column.kind == "date":
        axes.locator_params("x", nbins=4)
        axes.xaxis.set_major_formatter(lambda days, _: str(np.datetime64(round(days), "D")))
    elif column.kind == "time":
        axes.locator_params("x", nbins=4, steps=[1.25, 2.5, 5])  # Such as 3 or 6 hours.
        axes.xaxis.set_major_formatter(lambda days, _: format_value(column, days))
    elif not log_if_skewed(axes.xaxis, values):
        is_whole = np.array_equal(values, np.round(values), equal_nan=True)
        axes.locator_params("x", integer=is_whole)


def strip_for_missing(axes: Any) -> Any:
    """Narrow axes on the right, with the same y axis, for what is missing. Draw round x = 0."""
    strip = axes.inset_axes((1.05, 0, 0.16, 1), sharey=axes)
    strip.set_xticks([0], ["missing"])
    strip.set_xlim(-0.6, 0.6)
    strip.tick_params(left=False, labelleft=False)
    return strip


def heatmap(axes: Any, cells: Array, rows: Sequence[str], columns: Sequence[str]) -> Any:
    """Draw a matrix with its rows and columns labelled, and return its colour bar."""
    image = axes.imshow(cells, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    labels = [shorten(name, 12) for name in columns]
    longest = max(map(len, labels))
    is_crowded = longest > 1 and len(labels) * (1 + longest) > 30
    size = 7 if len(labels) > 15 else 10
    axes.set_xticks(range(len(labels)), labels, rotation=90 if is_crowded else 0, fontsize=size)
    axes.set_yticks(range(len(rows)), map(shorten, rows))
    axes.grid(False)
    return axes.figure.colorbar(image, aspect=30)


def binned_means(x: F64, y: F64, weights: F64, bins: int = 10) -> tuple[F64, F64]:
    """The mean x and y within each quantile of x. Equal values of x stay together."""
    edges = np.unique(np.quantile(x, np.linspace(0, 1, bins + 1), method="lower"))
    places = np.searchsorted(edges, x, "left" if len(edges) <= bins else "right")
    places = np.minimum(places, bins)
    mass = np.bincount(places, weights)
    across, up = (np.bincount(places, weights * each)[mass > 0] / mass[mass > 0] for each in (x, y))
    return across, up


def histogram(axes: Any, values: F64, weights: F64, color: str, span: F64 | None = None) -> None:
    """Draw each bin's share of the weight, over the range of `span` or else of the values."""
    scale = axes.xaxis.get_transform()  # The bins are of equal width as they are drawn.
    values, span = scale.transform(values), scale.transform(values if span is None else span)
    low, high = np.min(span), np.max(span)
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high) / 100, 0.5)
    mass, edges = np.histogram(values, 40, (low - margin, high + margin), weights=weights)
    edges = scale.inverted().transform(edges)
    axes.stairs(100 * mass / (mass.sum() or 1), edges, fill=True, alpha=0.6, color=color)
    axes.set_ylabel("Share of rows, %")


def calibration(axes: Any, pairs: Sequence[tuple[F64, F64]], weights: F64) -> None:
    """Draw a calibration curve for each pair of predictions and outcomes, by tenths of the rows.

    The axes must have their labels.
    """
    points = [binned_means(predicted, observed, weights) for predicted, observed in pairs]
    ends = [extreme([extreme(each) for each in points]) for extreme in (np.min, np.max)]
    nears_one = 0.5 < ends[1] <= 1  # High probabilities need the room as much as low ones.
    least = min(across.min() for across, _ in points)
    if least > 0 and ends[0] >= 0 and not nears_one and is_skewed(points[0][0]):
        for axis in (axes.xaxis, axes.yaxis):  # A tenth may have no event at all.
            use_log_scale(axis, None if ends[0] > 0 else 10 ** np.ceil(np.log10(least)))
    axes.plot(ends, ends, **GUIDE)
    for (across, up), color in zip(points, COLORS, strict=False):
        axes.plot(across, up, marker="o", color=color)


def jitter(values: F32) -> F64:
    """Random offsets across a line for a beeswarm plot, wider where the values crowd."""
    span = float(np.ptp(values))
    bins = ((values - values.min()) / (span or 1) * 40).astype(np.int64)
    counts = np.bincount(bins)
    widths: F64 = 0.38 * np.sqrt(counts[bins] / counts.max())
    return widths * np.random.default_rng(0).uniform(-1, 1, len(values))
