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
from hornbeam._report.page import Chart, Section, printable

COLORS = ("#1f6fb2", "#d9730d", "#1a8f6b", "#b5519c", "#7a6a1c", "#4aa8d8")
BLUE, ORANGE, GREY = *COLORS[:2], "#9aa3ab"
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
DOTS: dict[str, Any] = {"s": 9, "linewidths": 0, "rasterized": True}

_WIDTH, _HEIGHT = 4.4, 3.1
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
    lines: int = 0,
) -> Iterator[Any]:
    """Yield axes, and add what was drawn on them to the section.

    `legend` names the `COLORS`. `lines` of labels down the side make the chart taller.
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
    section.charts.append(Chart(title, caption, image, list(zip(legend, COLORS, strict=False))))


def shorten(name: str, most: int = 20) -> str:
    """Shorten a name for an axis. Long names often differ only at one end, so it keeps both."""
    name = printable(name)
    most = most * 3 // 5 if max(map(ord, name), default=0) >= 0x2E80 else most  # Wide scripts.
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def label_rows(axes: Any, names: Sequence[str]) -> None:
    """Label the lines at y = 0, 1, 2, from the top down."""
    axes.set_yticks(range(len(names)), map(shorten, names))
    axes.set_ylim(len(names) - 0.4, -0.6)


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
    low, high = (extreme(values if span is None else span) for extreme in (np.min, np.max))
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high) / 100, 0.5)
    mass, edges = np.histogram(values, 40, (low - margin, high + margin), weights=weights)
    axes.stairs(100 * mass / (mass.sum() or 1), edges, fill=True, alpha=0.6, color=color)
    axes.set_ylabel("Share of rows, %")


def calibration(axes: Any, pairs: Sequence[tuple[F64, F64]], weights: F64) -> None:
    """Draw a calibration curve for each pair of predictions and outcomes, by tenths of the rows."""
    points = [binned_means(predicted, observed, weights) for predicted, observed in pairs]
    ends = [extreme([extreme(each) for each in points]) for extreme in (np.min, np.max)]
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
