"""The counts that decide whether the back end can be fast. Each is printed, and has a limit."""

import re
import subprocess
from importlib.metadata import distribution

import pytest

import hornbeam as hb
from tests import gpu_emulator, samples
from tests.engine.cuda.devices import Foreign, emulated_only

pytestmark = [pytest.mark.slow, emulated_only]

PTXAS = "nvidia/cuda_nvcc/bin/ptxas"
LOGISTIC = {"objective": "binary:logistic"}
TABLE = samples.generated("binary:logistic", rows=6000, columns=4, missing=0.1)


@pytest.fixture
def within(capsys):
    """Print a count beside its limit, and fail if it is over."""

    def within(what, count, limit):
        with capsys.disabled():
            print(f"\n{what:<72}{count:>6,} (limit {limit:,})", end=" ")
        assert count <= limit, what

    return within


def later_round(table, params):
    """The events of a round that has its buffers already."""
    matrix = table.matrix(hb)
    booster = hb.Booster({"device": "cuda"} | params, [matrix])
    booster.update(matrix, 0)
    with gpu_emulator.recording() as events:
        booster.update(matrix, 1)
    return events


@pytest.fixture(scope="module")
def default_round():
    """Depth 6 and 256 bins, with the packed sums of a large table."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hornbeam._engine.grow.grower.LEAST_PACKED_ROWS", 0)
        return later_round(TABLE, LOGISTIC)


def launches_of(events, kernel):
    return [each for each in events.launches if each.kernel == kernel]


def test_a_round_waits_twice_and_copies_through_pinned_memory(default_round, within):
    events = default_round
    within("A round of depth 6: blocking copies", events.waits, 2)
    within(
        "  copies from pageable memory",
        len(events.sizes("pageable_upload", "pageable_download")),
        0,
    )
    within("  launches", len(events.launches), 40)


@pytest.mark.parametrize(
    ("name", "table", "params"),
    [
        ("3 classes", samples.generated("multi:softprob"), samples.params_for("multi:softprob")),
        (
            "a forest, sampled",
            TABLE,
            {"num_parallel_tree": 3, "subsample": 0.5, "colsample_bynode": 0.6},
        ),
        ("categories", samples.with_categories(), {}),
        ("constraints", TABLE, {"monotone_constraints": (1,), "min_samples_leaf": 5}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_depth_wise_rounds_wait_twice(name, table, params, within):
    events = later_round(table, params | {"max_bin": 16, "max_depth": 3})
    within(f"A round of {name}: blocking copies", events.waits, 2)


def test_a_frontier_on_the_host_waits_once_for_each_level(within):
    waits = [
        later_round(
            TABLE, {"interaction_constraints": [[0, 1, 2]], "max_bin": 16, "max_depth": depth}
        ).waits
        for depth in (2, 3)
    ]
    within("With interaction_constraints: blocking copies for each level", waits[1] - waits[0], 1)


def test_a_search_has_a_block_for_each_feature_and_a_thread_for_each_bin(default_round, within):
    searches = launches_of(default_round, "search_thresholds")
    assert [(each.blocks, each.threads) for each in searches] == [(4 << n, 256) for n in range(6)]
    longest, root = max(each.longest for each in searches), searches[0]
    within("A search of 256 bins and missing values: instructions, longest thread", longest, 1500)
    idle = 100 - 100 * root.total // (root.blocks * root.threads * root.longest)
    within("  percent by which the mean thread falls short of that", idle, 10)


@pytest.mark.parametrize("kernel", ["split_rows", "accumulate"])
def test_no_thread_works_for_every_node(kernel, within, packed):
    """The longest thread of a level of 128 nodes, beside that of a level of 2."""
    table = samples.generated(rows=2000, columns=4)
    params = {"max_depth": 8, "max_bin": 16, "min_child_weight": 0, "lambda": 0}
    levels = launches_of(later_round(table, params), kernel)
    within(
        f"{kernel}: instructions, longest thread, for 128 nodes",
        levels[7].longest,
        levels[1].longest * 11 // 10,
    )


def resources(ptx, architecture):
    """A kernel's registers, and the bytes of stack that it would spill to, by NVIDIA's count."""
    assembler = distribution("nvidia-cuda-nvcc-cu12").locate_file(PTXAS)
    options = "--verbose", "--warning-as-error", "--gpu-name", architecture
    command = [assembler, *options, "-o", "/dev/null", ptx]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    found = (re.search(rf"(\d+) {what}", report) for what in ("registers", "bytes stack frame"))
    return [int(each[1]) for each in found]


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_the_default_kernels_fit_their_registers(default_round, architecture, within):
    with gpu_emulator.recording() as events:  # Binning, the intercept, a metric and predictions.
        matrix = TABLE.matrix(hb)
        params = LOGISTIC | {"device": "cuda", "max_depth": 1}
        model = hb.train(params, matrix, 1, evals=[(matrix, "all")], verbose_eval=False)
        model.inplace_predict(Foreign(TABLE.values))
    kernels = {each.ptx for each in default_round.launches + events.launches}
    registers, stacks = zip(*(resources(ptx, architecture) for ptx in kernels), strict=True)
    within(f"{len(kernels)} default kernels for {architecture}: most registers", max(registers), 64)
    within("  bytes spilled, or otherwise on the stack", sum(stacks), 0)
