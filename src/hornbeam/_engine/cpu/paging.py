"""Binning rows that do not fit in memory into pages on disk."""

import functools
from collections.abc import Callable, Iterable, Iterator

from hornbeam._engine.cpu.binning import make_page
from hornbeam._engine.cpu.columns import merge_surveys, survey
from hornbeam._engine.cpu.sketch import cuts_over
from hornbeam._engine.data.categories import FeatureCategories
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.deriving import changed_categories, with_categories
from hornbeam._engine.data.layouts import Columns, Cuts, Dense, Matrix, Page, shape_of
from hornbeam._engine.data.pages import Cache, Pages, runs_of
from hornbeam._engine.data.reshaping import columns_of, join_rows, row_range, values_of
from hornbeam._engine.data.value_counts import ValueCounts, add_counts, count_values
from hornbeam._engine.kernels.sketch import Survey
from hornbeam._engine.params import DEFAULT_MAX_BIN
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.parallel import ThreadPool

LEAST_PAGE_BYTES = 2**25
"""Smaller pages spend their time on their histograms, and larger ones take memory for nothing."""


def _page_bytes(matrix: Matrix) -> int:
    """About what its page will take, with each value in it twice."""
    if isinstance(matrix, Dense):
        return 2 * matrix.values.size
    return 9 * len(matrix.values) + matrix.starts.nbytes


def _in_pages(matrices: Iterable[Matrix], least: int) -> Iterator[Matrix]:
    """Small batches joined, and large ones cut up."""
    waiting: list[Matrix] = []
    held = 0
    for matrix in matrices:
        rows = shape_of(matrix)[0]
        pieces = min(rows, max(1, _page_bytes(matrix) // (least or LEAST_PAGE_BYTES)))
        for piece in range(pieces):
            part = row_range(matrix, rows * piece // pieces, rows * (piece + 1) // pieces)
            held += _page_bytes(part)
            if held < least:  # The batch is the user's, who may fill it anew.
                waiting.append(join_rows([part]))
                continue
            yield join_rows([*waiting, part]) if waiting else part
            waiting, held = [], 0
    if waiting:
        yield join_rows(waiting)


def on_disk(
    pool: ThreadPool,
    cluster: Cluster,
    dataset: Dataset,
    read: Callable[[], Iterable[Matrix]],
    surveyed: Survey,
    reference: Cuts | None,
    cache: Cache,
) -> Dataset:
    """The dataset with pages for its features. `read` passes over their values, once or twice."""
    counts: list[ValueCounts] = []

    def parts() -> Iterator[tuple[slice, Columns]]:
        start = 0
        for matrix in _in_pages(read(), cache.least_page_bytes):
            yield slice(start, start := start + shape_of(matrix)[0]), columns_of(matrix)

    def pages() -> Iterator[Page]:
        for matrix in _in_pages(read(), cache.least_page_bytes):
            counts.append(count_values(pool, matrix))
            yield make_page(pool, matrix, columns_of(matrix), cuts)

    like, max_bin = reference or dataset.categorical, dataset.max_bin or DEFAULT_MAX_BIN
    cuts = cuts_over(pool, cluster, parts, surveyed, dataset.weights, max_bin, like)
    written = Pages(cuts, pages(), cache)
    return dataset.with_features(written, functools.reduce(add_counts, counts))


def with_categories_on_disk(
    pool: ThreadPool, cluster: Cluster, dataset: Dataset, wanted: FeatureCategories
) -> tuple[Dataset, dict[int, list[object]]]:
    """`with_categories` for pages, which it bins anew into a second cache."""
    pages, lost = dataset.features, dict[int, dict[object, None]]()
    assert isinstance(pages, Pages)
    if not changed_categories(dataset, wanted):
        return dataset, {}

    def read() -> Iterator[Matrix]:
        for _, page in runs_of(pages):
            recoded, unseen = with_categories(dataset.with_features(page), wanted)
            for feature, categories in unseen.items():
                lost.setdefault(feature, {}).update(dict.fromkeys(categories))
            yield values_of(recoded.features)

    surveyed = functools.reduce(merge_surveys, (survey(pool, columns_of(each)) for each in read()))
    recoded = on_disk(pool, cluster, dataset, read, surveyed, pages.cuts, pages.cache)
    recoded.categories = dataset.categories | changed_categories(dataset, wanted)
    return recoded, {feature: list(categories) for feature, categories in lost.items()}
