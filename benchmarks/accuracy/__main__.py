"""Print held-out losses and fitting times on real tables, as Markdown. Use an idle machine."""

import argparse
import importlib
import sys

import joblib
import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.scoring import COVERAGES, OURS, Outcome, compare, ours
from benchmarks.accuracy.tables import SHARED, Table, Task, tables
from benchmarks.report import processor

_WARMING_ROWS = 300


def _line(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _header(*cells: str) -> None:
    _line(*cells)
    _line(*["---"] * len(cells))


def _warm(task: Task, table: Table, threads: int) -> None:
    """Load the kernels, so that no table's time includes that."""
    split = table.split(task)
    ours(task, threads).fit(split.train[:_WARMING_ROWS], split.train_target[:_WARMING_ROWS])


def _summary(label: str, outcomes: list[Outcome], peers: list[str]) -> None:
    """The geometric mean of the ratios of losses, and the sum of the times."""
    cells = []
    for name in (OURS, *peers[1:]):
        ratios = [each.fits[name].loss / each.fits[peers[0]].loss for each in outcomes]
        cells.append(f"**{gmean(ratios):.3f}**")
    totals = (sum(each.fits[name].seconds for each in outcomes) for name in (OURS, *peers))
    _line(f"**{label}**", "", "", "", *cells, *(f"**{each:.1f}**" for each in totals))


def _row(outcome: Outcome, peers: list[str]) -> None:
    fits, (rows, columns) = outcome.fits, outcome.shape
    reference = fits[peers[0]].loss
    _line(
        outcome.name,
        outcome.task,
        f"{rows:,} x {columns} ({outcome.categories})",
        f"{reference:,.{0 if reference >= 1000 else 2 if reference >= 10 else 4}f}",
        *(f"{fits[name].loss / reference:.3f}" for name in (OURS, *peers[1:])),
        *(f"{fits[name].seconds:.1f}" for name in (OURS, *peers)),
    )


def _coverage(outcomes: list[Outcome]) -> None:
    found = {each.name: each.intervals for each in outcomes if each.intervals}
    if not found:
        return
    print("\nThe percentage of held-out rows within their intervals:\n")
    thirds = "90, narrowest third", "90, widest third", "widest over narrowest"
    _header("table", "rows", *(f"{100 * each:.0f}" for each in COVERAGES), *thirds)
    shares = np.array([[*each.covered, *each.by_width] for each in found.values()]) * 100
    for (name, each), own in zip(found.items(), shares, strict=True):
        _line(name, f"{each.rows:,}", *own.round(1), f"{each.widening:.1f}")
    _line("**mean**", "", *(f"**{each:.1f}**" for each in shares.mean(axis=0)), "")


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    groups = {"development": tables(set_aside=False), "set aside": tables(set_aside=True)}
    known = [table.name for group in groups.values() for _, table in group]
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(known)}")
    parser.add_argument("--threads", type=int, default=joblib.cpu_count(), help="default: all")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args(words)
    if unknown := [name for name in arguments.tables if name not in known]:
        parser.error(f"there is no table {unknown[0]!r}; choose from {', '.join(known)}")
    peers, threads, everything = arguments.peers, arguments.threads, []
    versions = (
        f"{name} {importlib.import_module(name.lower()).__version__}" for name in (OURS, *peers)
    )
    print(f"{processor()}, {threads} thread(s). {', '.join(versions)}.\n")
    losses = f"{peers[0]}'s loss", *(f"{name} / that" for name in (OURS, *peers[1:]))
    seconds = (f"{name}, s" for name in (OURS, *peers))
    _header("table", "task", "rows x columns (categorical)", *losses, *seconds)
    for label, group in groups.items():
        outcomes = []
        for task, table in group:
            if table.name not in (arguments.tables or known):
                continue
            if table.is_shared and not (SHARED / table.source).exists():
                print(f"Leaving out {table.name}: it is not in {SHARED}.", file=sys.stderr)
                continue
            if task not in {each.task for each in everything + outcomes}:
                _warm(task, table, threads)
            outcomes.append(compare(table.name, task, table.split(task), threads, peers))
            _row(outcomes[-1], peers)
        if outcomes:
            _summary(f"{len(outcomes)} {label}", outcomes, peers)
        everything += outcomes
    if everything:
        _summary(f"all {len(everything)}", everything, peers)
    _coverage(everything)


if __name__ == "__main__":
    main()
