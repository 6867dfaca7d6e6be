"""Pickle a report with every kind of part into `golden/reports/<release>.pkl`.

    python -m tests.stored.make_report_files 0.2

An existing file is never rewritten.
"""

import pickle
import sys
from pathlib import Path

from hornbeam._report import page
from hornbeam.reporting import Report

FOLDER = Path(__file__).with_name("golden") / "reports"
TEXTS = ("Prices", "1,200", "A note", "No labels", "0.931", "By town", "York", "area &lt; 70")


def main(release):
    names = ("Page", "Table", "Score", "Node")
    if release != "0.1":
        names = ("ReportPage", "PageTable", "ScoreCard", "OutlineNode")
    whole, table, score, node = (getattr(page, name) for name in names)
    section = page.Section(
        "scores",
        "Scores",
        scores=[score("auc", "0.931", ["Higher is better."])],
        charts=[page.Chart("By town", "A caption", "data:,", [("Ely", "#123456")])],
        tables=[table(["town", "rows"], [["York", "7"]])],
        tree=node("area < 70", "", 1.0, children=[node("0.5", "yes", 0.4, 1)]),
    )
    setattr(section, "lack" if release == "0.1" else "unavailable", "No labels")
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{release}.pkl").open("xb") as file:
        pickle.dump(Report(whole("Prices", {"Rows": "1,200"}, ["A note"], [section])), file)


if __name__ == "__main__":
    main(sys.argv[1])
