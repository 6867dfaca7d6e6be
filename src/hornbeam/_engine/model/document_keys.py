"""How XGBoost's documents spell things: keys, constants and parameters as text."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hornbeam._engine.params.reading import UNSET_PAIRS

XGBOOST_VERSION = (3, 4, 1)
NOTES_KEY = "hornbeam"
AUTO_KEY = "hornbeam_auto"  # It opens a file of many boosters, which is not XGBoost's.
INTERCEPT_KEY = "intercept"  # Among the notes.
FORMAT_VERSION = 1
ABSENT = 2**31 - 1  # The root's parent, and the feature of a node that XGBoost has pruned.

# The document's name for each field of a node.
NODE_KEYS = {
    "default_left": "default_left",
    "left": "left_children",
    "gain": "loss_changes",
    "right": "right_children",
    "value": "split_conditions",
    "feature": "split_indices",
    "cover": "sum_hessian",
}
BIAS_KEYS = ("ti+", "tj-")
INTEGER_TYPES = dict(enumerate(map(np.dtype, "i1 u1 i2 u2 i4 u4 i8 u8".split()), start=9))  # noqa: SIM905


def parameter_text(name: str, value: Any) -> str:
    if name == "lambdarank_num_pair_per_sample" and value is None:
        return str(UNSET_PAIRS)
    if name == "monotone_constraints" and not isinstance(value, Mapping):
        return f"({','.join(map(str, value))}{',' * (len(value) == 1)})"
    if name in ("monotone_constraints", "interaction_constraints"):
        return json.dumps(value) if value else ""
    if name == "updater":
        return ",".join(value)
    if isinstance(value, tuple):
        exact = (np.format_float_scientific(np.float32(v), trim="-", exp_digits=1) for v in value)
        return f"[{','.join(exact).upper().replace('+', '')}]"
    if isinstance(value, float):
        return f"{value:.9g}"
    return str(int(value) if isinstance(value, bool) else value)
