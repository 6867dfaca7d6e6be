"""Time hornbeam beside XGBoost and LightGBM, and print a Markdown table. Use an idle machine."""

import argparse
from pathlib import Path

import joblib

from benchmarks import report
from benchmarks.timing import compare
from benchmarks.workloads import REAL_WORKLOADS, WORKLOADS


def _arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add, known = parser.add_argument, ", ".join(WORKLOADS)
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"of {known} (default: all)")
    add("--real", action="store_true", help="add the workloads on real tables, and no others")
    add("--scale", type=float, default=1, help="multiplies the rows (default: 1)")
    add("--threads", type=int, default=joblib.cpu_count(), help="default: every core")
    add("--repeats", type=int, default=3, help="turns for each library (default: 3)")
    add("--chart", type=Path, metavar="FILE.png", help="also draw the ratios")
    arguments = parser.parse_intermixed_args(words)
    if unknown := [name for name in arguments.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]!r}; choose from {known}")
    for name in ("scale", "threads", "repeats"):
        if not getattr(arguments, name) > 0:
            parser.error(f"--{name} must be above 0")
    if arguments.chart and not arguments.chart.parent.is_dir():
        parser.error(f"--chart needs the folder '{arguments.chart.parent}', which does not exist")
    return arguments


def main(words: list[str] | None = None) -> None:
    arguments = _arguments(words)
    settings = arguments.scale, arguments.threads, arguments.repeats
    print(report.heading(*settings), flush=True)
    comparisons = []
    for name in arguments.workloads + list(REAL_WORKLOADS) * arguments.real or WORKLOADS:
        comparisons.append(compare(name, WORKLOADS[name], *settings))
        print(report.table_row(comparisons[-1]), flush=True)
    if arguments.chart:
        report.save_chart(comparisons, arguments.threads, arguments.chart)


if __name__ == "__main__":
    main()
