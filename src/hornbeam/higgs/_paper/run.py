"""What every part of the paper needs: the events, a progress bar and a folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hornbeam._engine import replacing, write_atomically
from hornbeam.callback import TrainingCallback
from hornbeam.higgs._recipes import Recipe
from hornbeam.higgs._study import Study

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")


@dataclass(frozen=True)
class PaperRun:
    """One run of `hornbeam higgs paper`: its events, its settings and the files it has written."""

    study: Study
    folder: Path
    most_rounds: int | None
    bar: Callable[[int, str], AbstractContextManager[TrainingCallback]]  # From rounds and a label.
    written: list[Path] = field(default_factory=list)

    def shortened(self, recipe: Recipe) -> Recipe:
        """The recipe with at most `most_rounds` trees."""
        return replace(recipe, rounds=min(recipe.rounds, self.most_rounds or recipe.rounds))

    def save_text(self, name: str, text: str) -> None:
        write_atomically(self.folder / name, text.encode())
        self.written.append(self.folder / name)

    def save_numbers(self, name: str, numbers: pd.DataFrame) -> None:
        self.save_text(name, numbers.to_csv(index=False, float_format="%.6g", lineterminator="\n"))

    def save_figure(self, name: str, figure: Figure, *notes: str | None) -> None:
        """Save a figure with the notes as its caption."""
        figure.supxlabel("\n".join(filter(None, notes)), fontsize=8, color="0.35")
        with replacing(self.folder / name) as draft:
            figure.savefig(draft, dpi=120)
        self.written.append(self.folder / name)


def new_figure(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.ticklabel_format(useOffset=False)
    return figure, axes
