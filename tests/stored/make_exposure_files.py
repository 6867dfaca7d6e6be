"""Write a booster with an exposure, whose record has version 2, into `golden/exposure-0.2/`.

    python -m tests.stored.make_exposure_files

An existing folder is never rewritten.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import hornbeam

FOLDER = Path(__file__).with_name("golden") / "exposure-0.2"


def main():
    FOLDER.mkdir()
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": range(20, 60), "years": random.integers(1, 20, 40) / 4})
    claims = random.poisson(table["years"] * 30 / table["age"])
    model = hornbeam.XGBRegressor(objective="count:poisson", exposure="years", n_estimators=2)
    model.fit(table, claims).save_model(FOLDER / "claims.json")
    table.assign(expected=model.predict(table)).to_csv(FOLDER / "claims.csv", index=False)


if __name__ == "__main__":
    main()
