"""Past a limit in `docs/limits.md` the refusal is quick and clear, and takes little memory."""

import io
import json
import resource
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hornbeam
from hornbeam.core import XGBoostError
from tests.children import in_child, needs_linux
from tests.models import assert_close, document, learned, load
from tests.samples import generated

pytestmark = needs_linux

TABLE, HUGE = generated(rows=100), 2**40
LENGTH = b"L" + struct.pack(">q", HUGE)


def capped(function):
    """With 256 MB more address space, and 20 seconds."""

    def run():
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**28,) * 2)
        return function()

    return in_child(run, seconds=20)


@pytest.fixture(scope="module", autouse=True)
def _compiled(tmp_path_factory):
    (path := tmp_path_factory.mktemp("limits") / "data").write_text("1 0:1\n")
    hornbeam.DMatrix(f"{path}?format=libsvm")
    TABLE.train(hornbeam).predict(TABLE.matrix(hornbeam))


def model_with(shape=(), tree=(), forest=(), copies=1):
    content = document(TABLE.train(hornbeam, {"max_depth": 1}, 1))
    content["learner"]["learner_model_param"].update(shape)
    holder = content["learner"]["gradient_booster"]["model"]
    holder["trees"] = [holder["trees"][0] | dict(tree) | {"id": at} for at in range(copies)]
    holder |= {"tree_info": [0] * copies, "iteration_indptr": [0, copies]}
    holder["gbtree_model_param"]["num_trees"] = str(copies)
    holder.update(forest)
    return opened(json.dumps(content).encode())


def opened(content):
    return hornbeam.Booster({"nthread": 1}, model_file=content)


def written(folder, content, query=""):
    (folder / "data").write_bytes(content)
    return hornbeam.DMatrix(f"{folder / 'data'}{query}", nthread=1)


def archive_claiming(shape, compression=zipfile.ZIP_STORED):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    description = {"format": 1, "names": None, "types": None, "levels": [], "states_width": True}
    np.save(text := io.BytesIO(), np.frombuffer(json.dumps(description).encode(), np.uint8))
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        archive.writestr("hornbeam.npy", text.getvalue())
        archive.writestr("values.npy", header.getvalue())
    return content.getvalue()


def repeated(*shape):
    return np.broadcast_to(np.float32(1), shape)


HIGHEST_CATEGORY = {
    "split_type": [1, 0, 0],
    "categories": [2**24 - 1],
    "categories_nodes": [0],
    "categories_segments": [0],
    "categories_sizes": [1],
}
REFUSALS = {
    "rows": (lambda _: hornbeam.DMatrix(repeated(2**31, 1)), "limit is 2,147,483,647 rows"),
    "features": (lambda _: hornbeam.DMatrix(repeated(1, 2**27 + 1)), "134,217,728 features"),
    "sparse rows": (lambda _: hornbeam.DMatrix(sp.coo_array((HUGE, 1))), "limit is"),
    "sparse features": (lambda _: hornbeam.DMatrix(sp.csr_array((1, HUGE))), "limit is"),
    "libsvm index": (lambda at: written(at, b"1 200000000:1", "?format=libsvm"), "limit is"),
    "libsvm digits": (lambda at: written(at, b"1 2000000000:1", "?format=libsvm"), "9 digits"),
    "category code": (
        lambda _: hornbeam.QuantileDMatrix([[2**24]], feature_types=["c"], nthread=1),
        "from 0 to 16,777,215",
    ),
    "categories": (
        lambda _: hornbeam.DMatrix(
            pd.DataFrame({"c": pd.Categorical.from_codes([0], pd.RangeIndex(2**24 + 1))})
        ),
        "over 16,777,216 categories",
    ),
    "classes": (lambda _: TABLE.train(hornbeam, {"num_class": 10**9}), "to 1,000,000"),
    "targets": (
        lambda _: hornbeam.train(
            {"nthread": 1}, hornbeam.DMatrix([[1]], repeated(1, 10**6 + 1), nthread=1)
        ),
        "the limit is 1,000,000",
    ),
    "depth": (lambda _: hornbeam.Booster({"max_depth": 2**31}), "limit is 2,147,483,647"),
    "leaves": (lambda _: hornbeam.Booster({"max_leaves": HUGE}), "limit is 2,147,483,647"),
    "bins": (lambda _: TABLE.train(hornbeam, {"max_bin": 10**9}), "to 65,536"),
    "threads": (lambda _: hornbeam.Booster({"nthread": 10**6}), "to 4,096"),
    "linear weights": (
        lambda _: hornbeam.train(
            {"booster": "gblinear", "num_class": 10**6, "nthread": 1},
            hornbeam.DMatrix(np.ones((1, 3000)), [0], nthread=1),
        ),
        "at most 2,147,483,648 weights",
    ),
    "a model's features": (lambda _: model_with({"num_feature": str(HUGE)}), "the limit is"),
    "a model's classes": (lambda _: model_with({"num_class": str(HUGE)}), "to 1,000,000"),
    "a model's nodes": (
        lambda _: model_with(tree={"tree_param": {"num_nodes": str(HUGE)}}),
        "does not have 1,099,511,627,776 entries",
    ),
    "a model's trees": (
        lambda _: model_with(forest={"gbtree_model_param": {"num_trees": str(HUGE)}}),
        "num_trees is not",
    ),
    "text among numbers": (
        lambda _: model_with(tree={"sum_hessian": ["x" * 10**5] + [""] * 10**5}),
        "not a list of numbers",
    ),
    "JSON nesting": (lambda _: opened(b'{"a":' * 10**6), "nested too deeply"),
    "UBJSON nesting": (lambda _: opened(b"{i\1a" * 10**6), "nested too deeply"),
    "UBJSON array": (lambda _: opened(b"{i\1a[$d#" + LENGTH), "bad length"),
    "UBJSON list": (lambda _: opened(b"{i\1a[#" + LENGTH), "bad length"),
    "UBJSON nulls": (lambda _: opened(b"{i\1a[$Z#" + LENGTH), "bad typed array"),
    "UBJSON text": (lambda _: opened(b"{" + LENGTH), "bad length"),
    "a saved matrix's shape": (lambda at: written(at, archive_claiming((HUGE, 9))), "not a valid"),
    "a compressed matrix": (
        lambda at: written(at, archive_claiming((0, 9), zipfile.ZIP_DEFLATED)),
        "compressed",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_the_refusal_is_quick_and_clear(name, tmp_path):
    attempt, cause = REFUSALS[name]

    def refused():
        with pytest.raises(XGBoostError, match=cause):
            attempt(tmp_path)

    capped(refused)


def test_the_highest_category_code_allocates_little():
    def predictions():
        model = model_with(tree=HIGHEST_CATEGORY, copies=600)
        return len(np.unique(model.predict(hornbeam.DMatrix([[0] * 6, [2**24 - 1] * 6]))))

    assert capped(predictions) == 2


def test_a_small_file_at_the_limit_allocates_little(tmp_path):
    def widths():
        model = load(hornbeam, model_with({"num_feature": str(2**27)}))
        matrix = written(tmp_path, archive_claiming((0, 2**27)))
        text = written(tmp_path, b"1 %d:1" % (2**27 - 1), "?format=libsvm")
        return model.num_features(), matrix.num_col(), text.num_col(), len(model.get_score())

    assert capped(widths) == (2**27, 2**27, 2**27, 1)


@pytest.mark.parametrize(
    "params", [{"max_depth": 2**31 - 1}, {"max_depth": 0, "max_leaves": 2**31 - 1}]
)
@pytest.mark.parametrize("method", ["hist", "approx"])
def test_room_for_a_huge_tree_is_not_taken_before_it_grows(params, method):
    expected = learned(TABLE.train(hornbeam, {"max_depth": 0, "tree_method": method}))
    found = capped(lambda: TABLE.train(hornbeam, params | {"tree_method": method}).save_raw())
    assert learned(found) == expected


def test_a_tree_may_be_far_deeper_than_pythons_stack():
    depth = 3000
    nodes = np.arange(2 * depth + 1)
    is_split = (nodes % 2 == 0) & (nodes < 2 * depth)
    columns = dict.fromkeys(("split_indices", "split_type", "default_left"), 0 * nodes)
    columns |= dict.fromkeys(("loss_changes", "base_weights"), 0.0 * nodes)
    columns |= {
        "left_children": np.where(is_split, nodes + 1, -1),
        "right_children": np.where(is_split, nodes + 2, -1),
        "split_conditions": np.where(is_split, nodes // 2 + 0.5, nodes // 2),
        "sum_hessian": np.where(is_split, depth + 1 - nodes // 2, 1),
    }
    tree = {name: column.tolist() for name, column in columns.items()}
    model = model_with({"base_score": "0"}, tree | {"tree_param": {"num_nodes": str(len(nodes))}})
    values = np.array([0, 1234, depth])
    matrix = hornbeam.DMatrix(values[:, None] * np.ones(6))
    assert_close(load(hornbeam, model).predict(matrix), values, 0)
    assert_close(model.predict(matrix, pred_contribs=True).sum(axis=1), values, 1e-3)
    assert len(model.trees_to_dataframe()) == len(model.get_dump()[0].splitlines()) == len(nodes)
