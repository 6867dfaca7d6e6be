"""Comparisons as a Markdown table and as a chart."""

import platform
import re
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import xgboost
from matplotlib.figure import Figure

import hornbeam
from benchmarks.timing import Comparison

_ABSENT = "n/a"
_COLUMNS = [
    "workload",
    "work",
    "hornbeam",
    "XGBoost",
    "LightGBM",
    "x XGBoost",
    "x LightGBM",
    "held-out loss",
    "leaves",
]


def processor() -> str:
    description = Path("/proc/cpuinfo")
    found = description.exists() and re.search(r"model name\s*: (.+)", description.read_text())
    return found[1] if found else platform.machine()


def heading(scale: float, threads: int, repeats: int) -> str:
    build = hornbeam.build_info()
    return "\n".join(
        [
            f"- Hardware: {processor()} (compiled for {build['cpu_level']}), {platform.system()}, "
            f"{threads} threads on {joblib.cpu_count()} cores.",
            f"- Versions: hornbeam {hornbeam.__version__}, XGBoost {xgboost.__version__}, "
            f"LightGBM {lightgbm.__version__}, Numba {build['numba']}, "
            f"Python {platform.python_version()}.",
            f"- Times: the median of at least {repeats} turns at scale {scale:g}, with kernels "
            "already compiled. Training includes binning.",
            "- LightGBM's time is that of its faster mode, with q for quantized gradients. "
            "Losses and leaves are in the order hornbeam / XGBoost / LightGBM.",
            "",
            _line(_COLUMNS),
            _line(["---"] * 2 + ["---:"] * 5 + ["---"] * 2),
        ]
    )


def table_row(comparison: Comparison) -> str:
    results = comparison.results
    times = [f"{result.seconds:.3g} s" if result else _ABSENT for result in results]
    if comparison.lightgbm and comparison.lightgbm.library == "quantized":
        times[2] += " q"
    return _line(
        [
            f"`{comparison.name}`",
            comparison.work,
            *times,
            *(f"{speedup:.2f}" if speedup else _ABSENT for speedup in comparison.speedups),
            " / ".join(f"{result.loss:.4f}" for result in results if result),
            " / ".join(f"{result.leaves:,}" for result in results if result),
        ]
    )


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def save_chart(comparisons: list[Comparison], threads: int, path: Path) -> None:
    """Bars start at 1 on a logarithmic axis, so that a loss points left as far as a win right."""
    figure = Figure(figsize=(8, 1.5 + 0.42 * len(comparisons)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(comparisons))
    speedups = np.array([comparison.speedups for comparison in comparisons], float).T
    for peer, shift, values in zip(("XGBoost", "LightGBM"), (-0.2, 0.2), speedups, strict=True):
        is_timed = ~np.isnan(values)
        bars = axes.barh(places[is_timed] + shift, values[is_timed] - 1, 0.38, left=1)
        bars.set_label(f"against {peer}")
        labels = [f"{value:.3g}x" for value in values[is_timed]]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, np.nanmin(speedups)) / 1.5, max(1, np.nanmax(speedups)) * 1.5)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(places, [comparison.name for comparison in comparisons])
    axes.set_ylim(len(comparisons) - 0.4, -0.6)
    axes.set_xlabel(f"hornbeam's speed; {processor()}, {threads} threads")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)
