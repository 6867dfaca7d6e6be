"""Bins for a dense matrix on a GPU.

The GPU finds each feature's distinct values, if they are few, and draws its sample. Only that
sketch goes to the host, which picks the quantiles as it does for pages and workers.
"""

import numpy as np

from hornbeam._engine.arrays import F32, I64, on_host
from hornbeam._engine.cuda_runtime.arrays import empty, put, put_cached, zeros
from hornbeam._engine.cuda_runtime.gpu import Gpu
from hornbeam._engine.cuda_runtime.grids import grid_for, grid_stride, grid_stride_2d
from hornbeam._engine.cuda_runtime.intrinsics import (
    atomic_add,
    atomic_load,
    atomic_max,
    compare_and_swap,
)
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.data.layouts import Cuts, Dense, DensePage, starts_from
from hornbeam._engine.kernels.binning import dense_code_type, padded_width
from hornbeam._engine.kernels.sketch import (
    EMPTY_SLOT,
    CutRequest,
    Sketch,
    Survey,
    compacted,
    hash_slot,
    is_in_sample,
    mass_of,
    sample_rate,
)
from hornbeam._engine.maths.ordering import entry_value, make_entry
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline


@gpu_kernel
def _survey(values: F32, counts: I64, highest: I64) -> None:
    """Count each feature's values, and find the highest as an entry that sorts like it."""
    features, rows = grid_stride_2d(len(values), values.shape[1])
    for feature in features:
        count, peak = 0, np.float32(-np.inf)
        for row in rows:
            value = values[unsigned(row), unsigned(feature)]
            count += 1 if value == value else 0
            peak = value if value > peak else peak
        if count:
            atomic_add(counts, feature, count)
            atomic_max(highest, feature, make_entry(float(peak), 0))


def survey(gpu: Gpu, matrix: Dense) -> Survey:
    width = matrix.values.shape[1]
    found = put(gpu, (np.zeros(width, np.int64), np.full(width, make_entry(-np.inf, 0))))
    gpu.launch(_survey, grid_for(gpu, matrix.values.size), (matrix.values, *found))
    counts, highest = on_host(found)
    return counts, np.array(list(map(entry_value, highest)), np.float32)


@inline
def _append(sketch: Sketch, feature: int, value: float, mass: int) -> None:
    """Add a value to a feature's sketch, or only count it if the sketch has no room."""
    place = sketch.starts[feature] + atomic_add(sketch.sizes, feature, 1)
    if len(sketch.values):
        sketch.values[place], sketch.masses[place] = value, mass


@gpu_kernel
def _draw_sample(values: F32, request: CutRequest, out: Sketch) -> None:
    features, rows = grid_stride_2d(len(values), values.shape[1])
    for feature in features:
        if request.categorical[feature] or not request.counts[feature]:
            continue
        rate = sample_rate(request, feature)
        for row in rows:
            if is_in_sample(row, rate, request):
                value = values[row, feature]
                if value == value:
                    _append(out, feature, value, mass_of(row, rate, request))


@inline
def _find_or_add(table: I64, entry: int, listed: I64, feature: int, most: int) -> int:
    """Insert into a hash table. Returns the entries before a new one, or -1 for a known one.

    It gives up once there are more than `most`.
    """
    place = hash_slot(entry, len(table))
    while True:
        found = atomic_load(table, place)
        if found == EMPTY_SLOT:
            found = compare_and_swap(table, place, EMPTY_SLOT, entry)
            if found == EMPTY_SLOT:
                return int(atomic_add(listed, feature, 1))
        if found == entry:
            return -1
        place = (place + 1) & (len(table) - 1)
        if place % 16 == 0 and atomic_load(listed, feature) > most:
            return most + 1


@gpu_kernel
def _list_distinct(
    values: F32, request: CutRequest, starts: I64, tables: I64, listed: I64, out: Sketch
) -> None:
    """Add each feature's distinct values, up to one more than its bins: enough to show excess."""
    features, rows = grid_stride_2d(len(values), values.shape[1])
    for feature in features:
        table, most = tables[starts[feature] : starts[feature + 1]], request.max_bins[feature]
        min_weight = -1 if request.categorical[feature] else 0
        for row in rows:
            value = values[unsigned(row), unsigned(feature)]
            if value == value and request.weights[unsigned(row)] > min_weight:
                before = _find_or_add(table, make_entry(value, 0), listed, feature, most)
                if before > most:
                    break
                if before >= 0:
                    _append(out, feature, value, 0)


def _empty_sketch(gpu: Gpu, room: I64) -> Sketch:
    starts = starts_from(room)
    values, masses = (empty(gpu, int(starts[-1]), kind) for kind in (np.float32, np.int64))
    return Sketch(put(gpu, starts[:-1]), zeros(gpu, len(room), np.int64), values, masses)


def sketch(gpu: Gpu, matrix: Dense, request: CutRequest) -> Sketch:
    """Sketch a matrix, and copy that to the host. Its values are unsorted, with repeats."""
    values, most = matrix.values, request.max_bins
    grid = grid_for(gpu, values.size)
    given = request._replace(weights=put_cached(gpu, request.weights))
    given, sizing = put(gpu, given), _empty_sketch(gpu, np.zeros_like(most))
    gpu.launch(_draw_sample, grid, (values, given, sizing))
    out = _empty_sketch(gpu, on_host(sizing.sizes) + most + 1)
    gpu.launch(_draw_sample, grid, (values, given, out))
    starts = starts_from(np.maximum(16, 2 << np.frexp(most)[1].astype(np.int64)))
    tables = empty(gpu, int(starts[-1]), np.int64)
    tables.fill(EMPTY_SLOT)
    listed = zeros(gpu, len(most), np.int64)
    gpu.launch(_list_distinct, grid, (values, given, put(gpu, starts), tables, listed, out))
    return compacted(on_host(out))


@gpu_kernel
def _bin_rows(values: F32, page: DensePage) -> None:
    starts, edges = page.cuts.starts, page.cuts.edges
    for row in grid_stride(len(values)):
        for feature in range(values.shape[1]):
            value, first = values[unsigned(row), feature], starts[feature]
            bins = length = starts[feature + 1] - first - 1
            code = 0
            while length > 1:
                half = length >> 1
                code += half * signed(edges[unsigned(first + code + half)] <= value)
                length -= half
            code = code if value == value else bins
            page.by_row[unsigned(row), feature] = page.by_column[feature, unsigned(row)] = code
        for feature in range(values.shape[1], page.by_row.shape[1]):
            page.by_row[row, feature] = 0


def make_page(gpu: Gpu, matrix: Dense, counts: I64, cuts: Cuts) -> DensePage:
    """Bin a matrix on its GPU. The page's cuts stay on the host."""
    rows, width = matrix.values.shape
    dtype = dense_code_type(cuts, counts == rows)
    by_row = empty(gpu, (rows, padded_width(width, dtype)), dtype)
    page = DensePage(cuts, by_row, empty(gpu, (width, rows), dtype))
    gpu.launch(_bin_rows, grid_for(gpu, rows), (matrix.values, put_cached(gpu, page)))
    gpu.wait()  # The values may be the caller's, who is then free to change them.
    return page
