"""What must hold for any bytes: a reader refuses them clearly, or gives something that works."""

import contextlib
import io
import json
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

import hornbeam
from hornbeam.core import HornbeamError

Pick = Callable[[int], int]
"""Gives a number below its argument."""

_RANDOM = np.random.default_rng(0)
_VALUES = np.where(_RANDOM.random((40, 3)) < 0.1, np.nan, _RANDOM.integers(4, size=(40, 3)))
_LABELS = np.nan_to_num(_VALUES).sum(axis=1) % 3
_FRAME = pd.DataFrame(_VALUES, columns=list("abc")).assign(
    b=pd.Categorical(_RANDOM.choice(list("vwxyé"), 40)), c=pd.Categorical(_LABELS.astype(int))
)
_CLASSES = {"objective": "multi:softprob", "num_class": 3}
_KINDS = [
    (_VALUES, {"rate_drop": 1}),
    (_FRAME, {}),
    (_VALUES, _CLASSES),
    (_VALUES, _CLASSES | {"multi_strategy": "multi_output_tree"}),
    (_VALUES, _CLASSES | {"booster": "gblinear"}),
    (_VALUES, {"objective": "rank:ndcg", "lambdarank_unbiased": True}),
    (_VALUES, {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}),
]
_NUMBERS = [-1, 0, 1, 2, 3, 7, 2**24 - 1, 2**31 - 1, 2**31, 2**64, -(2**63), 0.5, 3e38, 1e300]
_ODDITIES = [*_NUMBERS, *map(str, _NUMBERS), np.nan, np.inf, None, True, "", "\ud800", [], [[]], {}]
_ODDITIES += ["dart", "gblinear", "survival:aft", "multi:softmax", "binary:logistic", "c", "[1,2]"]


@cache
def boosters() -> list[hornbeam.Booster]:
    usual = {"max_depth": 2, "nthread": 1, "validate_parameters": False}
    return [
        hornbeam.train(usual | params, hornbeam.DMatrix(data, _LABELS), 2)
        for data, params in _KINDS
    ]


@cache
def matrices() -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        saved = []
        for data in (_FRAME[:6], scipy.sparse.csr_array(_VALUES[:6])):
            matrix = hornbeam.DMatrix(data, _LABELS[:6], group=[2, 4], weight=[1, 2])
            matrix.save_binary(path := Path(folder, "matrix"))
            saved.append(path.read_bytes())
        return saved


def _places(holder: Any) -> Iterator[tuple[Any, Any]]:
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def edited(text: str | bytes | bytearray, pick: Pick) -> bytes:
    """JSON with a few values replaced, removed or repeated, which gets past the parser."""
    document = json.loads(text)
    places = list(_places(document))
    for _ in range(1 + pick(3)):
        (holder, key), action = places[pick(len(places))], pick(len(_ODDITIES) + 6)
        with contextlib.suppress(LookupError, AttributeError):
            if action < len(_ODDITIES):
                holder[key] = json.loads(json.dumps(_ODDITIES[action]))
            elif action % 2:
                del holder[key]
            else:
                holder.append(holder[key])
    return json.dumps(document).encode()


def scratched(content: bytes | bytearray, pick: Pick) -> bytes:
    """The bytes with a few of them replaced or removed."""
    changed = bytearray(content)
    for _ in range(1 + pick(3)):
        place = pick(len(changed))
        changed[place : place + 1] = [pick(256)] if pick(8) else []
    return bytes(changed)


def repacked(content: bytes, pick: Pick) -> bytes:
    """An archive with one damaged member, whose checksum still holds."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        chosen = pick(len(old.namelist()))
        for place, name in enumerate(old.namelist()):
            new.writestr(
                name, scratched(old.read(name), pick) if place == chosen else old.read(name)
            )
    return out.getvalue()


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    with contextlib.suppress(HornbeamError), warnings.catch_warnings(action="ignore"):
        yield


def check_model(content: bytes) -> None:
    with _refusals():
        model = hornbeam.Booster({"nthread": 1}, model_file=content)
        _use(model)


def _use(model: hornbeam.Booster) -> None:
    for kind in ("json", "ubj"):
        try:
            again = hornbeam.Booster(model_file=model.save_raw(kind))
        except HornbeamError as error:
            raise AssertionError("A model that loaded must load again once saved.") from error
        assert again.save_raw() == model.save_raw()
    for tree in model.get_dump(with_stats=True, dump_format="json"):
        json.loads(tree)
    model.get_score()
    if model.num_features() != _VALUES.shape[1]:
        return
    matrix = hornbeam.DMatrix(_VALUES, _LABELS, feature_names=model.feature_names)
    for request in ("output_margin", "pred_contribs", "pred_interactions", "pred_leaf"):
        with _refusals():
            model.predict(matrix, **{request: True})
    for data in (_FRAME, _VALUES):
        with _refusals():
            model.inplace_predict(data)
    with _refusals():
        model.eval(matrix)
    model.update(matrix, 0)


def check_configuration(content: bytes) -> None:
    with _refusals():
        model = boosters()[0].copy()
        model.load_config(content.decode("latin-1"))
        model.save_config()


def check_matrix(content: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder, _refusals():
        (path := Path(folder, "matrix")).write_bytes(content)
        matrix = hornbeam.DMatrix(path, nthread=1)
        matrix.get_data().check_format(full_check=True)
        hornbeam.train({"nthread": 1}, matrix, 1).predict(matrix)


def _booster(pick: Pick) -> hornbeam.Booster:
    return boosters()[pick(len(_KINDS))]


TARGETS: dict[str, Callable[[Pick], None]] = {
    "edited json": lambda pick: check_model(edited(_booster(pick).save_raw("json"), pick)),
    "scratched json": lambda pick: check_model(scratched(_booster(pick).save_raw("json"), pick)),
    "scratched ubj": lambda pick: check_model(scratched(_booster(pick).save_raw("ubj"), pick)),
    "configuration": lambda pick: check_configuration(edited(_booster(pick).save_config(), pick)),
    "scratched matrix": lambda pick: check_matrix(scratched(matrices()[pick(2)], pick)),
    "repacked matrix": lambda pick: check_matrix(repacked(matrices()[pick(2)], pick)),
}
