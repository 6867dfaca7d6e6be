"""docs/physics.md, as a reader would follow it."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np

import hornbeam
from hornbeam import hep
from tests.test_docs import ROOT, code

PAGE = ROOT / "docs" / "physics.md"
MAIN = r"""
#include <cstdio>
int main() {
    double x[6];
    while (std::scanf("%lf %lf %lf %lf %lf %lf", x, x + 1, x + 2, x + 3, x + 4, x + 5) == 6)
        std::printf("%.9g\n", bdt_score(x[0], x[1], x[2], x[3], x[4], x[5]));
}
"""


def test_two_root_files_lead_to_a_significance_and_a_header(run):
    for line in code(PAGE, "sh").replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        assert program == "hornbeam"
        assert "warning" not in run("", *arguments).err

    results = {}
    exec(code(PAGE, "python"), results)
    yields = (results[name].dropna().Weight.sum() for name in ("signal", "background"))
    assert 0 < results["significance"] < results["ideal"]
    assert results["ideal"] > 1.5 * hep.asimov_significance(*yields)
    assert json.loads(Path("workspace.json").read_text())["channels"]

    source = code(PAGE, "cpp")
    subprocess.run(["g++", "-xc++", "-", "-o", "score"], input=source + MAIN, text=True, check=True)
    columns = re.findall(r"bdt_column_(\w+)", source)
    rows = hornbeam.read_table("signal.root", feature=columns).to_csv(
        sep=" ", header=False, index=False
    )
    found = np.array(subprocess.check_output("./score", input=rows, text=True).split(), float)
    friend = results["signal"].probability_1
    assert 0.5 < friend.notna().mean() < 1
    np.testing.assert_allclose(found[friend.notna()], friend.dropna(), atol=1e-5)
