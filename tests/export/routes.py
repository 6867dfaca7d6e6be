"""Exporting a model by each route, and comparing what that computes with the model."""

import subprocess

import numpy as np
import pandas as pd

import hornbeam
from hornbeam._api.fitted import fitted_model
from hornbeam._export.checking import cells_of, compare
from hornbeam._export.exporting import describe, sql_options

DIALECTS = ("duckdb", "sqlite", "postgresql")
ROUTES = ("onnx", "h", "py", *DIALECTS)
COMPILERS = ("gcc -std=c99 -xc", "g++ -std=c++11 -O2 -xc++")
STRICT = ("-Wall", "-Wextra", "-Werror", "-pedantic")


def export(model, folder, route, **options):
    path = folder / f"model.{'sql' if route in DIALECTS else route}"
    hornbeam.export(model, path, dialect=route if route in DIALECTS else None, **options)
    return path


def comparison(model, frame, folder, route):
    path, fitted = export(model, folder, route), fitted_model(model)
    options = sql_options(path, None, route if route in DIALECTS else None, ())
    description = describe(fitted)
    with hornbeam.config_context(verbosity=0):  # Some rows have unseen categories or later dates.
        dataset = fitted.read(frame)
    return compare(
        fitted, description, path, options, cells_of(fitted, description, frame), dataset
    )


def assert_agrees(model, frame, folder, route):
    found = comparison(model, frame, folder, route)
    assert found.rows == len(frame)
    assert found.agrees, found


def assert_compiles(header):
    for compiler in COMPILERS:
        subprocess.run([*compiler.split(), *STRICT, "-fsyntax-only", header], check=True)


def mixed_table(rows=300, seed=0):
    """A column of each kind, with nulls, and a positive target that depends on all of them."""
    random = np.random.default_rng(seed)
    town, zone, days, minutes = (random.integers(most, size=rows) for most in (9, 5, 900, 1440))
    x, flag = random.normal(size=rows), random.random(rows) < 0.5
    frame = pd.DataFrame(
        {
            "x": x,
            "flag": flag,
            "town": np.array([*"abcdefghi"])[town],
            "zone": pd.Categorical(10 * zone - 10),
            "sold": pd.Timestamp("1969-01-01") + pd.to_timedelta(days * 1441, "min"),
            "opened": [pd.Timestamp(2020, 1, 1, at // 60, at % 60).time() for at in minutes],
            "wait": pd.to_timedelta(minutes % 97, "h"),
        }
    )
    y = abs(x) + flag + town % 3 + zone % 2 + days / 300 + minutes / 500 + minutes % 97 / 40
    for name in frame.columns.drop("flag"):
        frame[name] = frame[name].mask(random.random(rows) < 0.1)
    return frame.assign(note=np.nan), y


def with_unseen(frame):
    """The mixed table with a category that training did not have, in each of its two columns."""
    odd = np.arange(len(frame)) % 7
    zones = frame["zone"].cat.add_categories(77).mask(odd == 1, 77)
    return frame.assign(town=frame["town"].mask(odd == 0, "new"), zone=zones)
