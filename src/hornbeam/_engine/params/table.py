"""The one table of training parameters: name, aliases, default, range, meaning and use."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple, TypeVar

from hornbeam._engine.params import ranges, uses
from hornbeam._engine.params.ranges import (
    CHANCE,
    FLAG,
    SHARE,
    Feature,
    Range,
    integer,
    number,
    one_of,
)
from hornbeam._engine.params.uses import BINS, LINEAR, RANKING, TREES, Use

T = TypeVar("T")

DEFAULT_MAX_BIN = 256
DEFAULT_TOP_ROWS = 32  # Of a group, for ranking.
MOST_OUTPUTS = 1_000_000
GROWERS = {"grow_quantile_histmaker": "hist", "grow_histmaker": "approx", "grow_colmaker": "exact"}
MODIFIERS = ("refresh", "prune")
LINEAR_UPDATERS = ("shotgun", "coord_descent")


class Row(NamedTuple):
    field: str
    names: tuple[str, ...]  # The public name, then its aliases.
    default: object
    values: Range
    doc: str
    use: Use


def _row(default: T, values: Range, doc: str, use: Use = uses.ALWAYS, names: str = "") -> T:
    return field(default=default, metadata={"row": (tuple(names.split()), values, doc, use)})


@dataclass(frozen=True)
class Params:
    """Checked values for every parameter that hornbeam acts on."""

    booster: str = _row(
        "gbtree",
        one_of("gbtree", "dart", "gblinear"),
        "Trees or a linear model. `dart` is `gbtree`: the dropout parameters work with both.",
    )
    objective: str = _row(
        "reg:squarederror", ranges.NAME, "The loss. With `num_class`, `multi:softmax` by default."
    )
    num_class: int = _row(0, integer(0, MOST_OUTPUTS), "The classes of a `multi:` objective.")
    num_target: int = _row(
        1, integer(1, MOST_OUTPUTS), "The outputs, where the labels' columns do not say."
    )
    base_score: tuple[float, ...] | None = _row(
        None, ranges.NUMBERS, "The prediction before any round. Estimated unless given."
    )
    boost_from_average: bool = _row(True, FLAG, "Estimates `base_score`. Otherwise it is 0.5.")
    zero_as_missing: bool = _row(
        False, FLAG, "A zero is a missing value, in training and ever after. Not in XGBoost."
    )
    time_limit: float | None = _row(
        None, ranges.POSITIVE, "The seconds after which no round is begun. Not in XGBoost."
    )
    eval_metric: tuple[str, ...] = _row(
        (), ranges.NAMES, "The metrics for `evals`. The default is the objective's own."
    )
    disable_default_eval_metric: bool = _row(False, FLAG, "Leaves out the objective's metric.")
    eta: float = _row(
        0.3, number(), "Shrinks each step. 0.5 for `gblinear`.", names="eta learning_rate"
    )
    lambda_: float = _row(
        1.0, number(), "L2 penalty on weights. 0 for `gblinear`.", names="lambda reg_lambda"
    )
    alpha: float = _row(0.0, number(), "L1 penalty on weights.", names="alpha reg_alpha")
    updater: tuple[str, ...] = _row(
        (),
        ranges.several_of(*GROWERS, *MODIFIERS, *LINEAR_UPDATERS),
        "The steps of `process_type='update'`, a tree method by its older name, or the solver of "
        "`gblinear`, for which both names give the same coordinate descent.",
    )
    seed: int = _row(
        0, integer(-(2**63), 2**64 - 1), "Keys all sampling.", names="seed random_state"
    )
    seed_per_iteration: bool = _row(
        False, FLAG, "Both values mean the same: samples always follow from the seed and round."
    )
    device: str = _row(
        "cpu", ranges.DEVICE, "Where training and prediction run. The results are the same."
    )
    nthread: int = _row(
        0,
        integer(-(2**31), 4096),
        "Threads; 0 or less is every allowed core.",
        names="nthread n_jobs",
    )
    verbosity: int = _row(
        1, integer(0, 3), "0 hides warnings about parameters; 2 and 3 describe each tree."
    )
    validate_parameters: bool = _row(True, FLAG, "Warns about unknown and unused parameters.")

    tree_method: str = _row(
        "auto",
        one_of("auto", "hist", "approx", "exact"),
        "How splits are found. `auto` is `hist`.",
        TREES,
    )
    gamma: float = _row(
        0.0, number(), "A split's least gain; twice the paper's.", TREES, "gamma min_split_loss"
    )
    max_depth: int = _row(6, integer(), "The most splits on a path; 0 is no limit.", TREES)
    min_child_weight: float = _row(1.0, number(), "The least sum of Hessians in a child.", TREES)
    max_delta_step: float = _row(
        0.0,
        number(),
        "The largest leaf before shrinking; 0 is no limit. 0.7 for `count:poisson`.",
        uses.STEPS,
    )
    subsample: float = _row(1.0, SHARE, "The share of the rows that grow a tree.", TREES)
    sampling_method: str = _row(
        "uniform",
        one_of("uniform", "gradient_based"),
        "Draws rows with equal chances, or by the size of their gradients.",
        TREES,
    )
    colsample_bytree: float = _row(1.0, SHARE, "The share of the features for a tree.", TREES)
    colsample_bylevel: float = _row(1.0, SHARE, "The share of those for a depth.", TREES)
    colsample_bynode: float = _row(1.0, SHARE, "The share of those for a node.", TREES)
    monotone_constraints: tuple[int, ...] | dict[Feature, int] = _row(  # noqa: RUF009
        (), ranges.TRENDS, "Whether predictions must rise (1) or fall (-1) with a feature.", TREES
    )
    interaction_constraints: tuple[tuple[Feature, ...], ...] = _row(
        (), ranges.FEATURE_SETS, "The sets of features that may share a path.", TREES
    )
    num_parallel_tree: int = _row(
        1, integer(1), "Trees for each output in a round, averaged: a random forest.", TREES
    )
    multi_strategy: str = _row(
        "one_output_per_tree",
        one_of("one_output_per_tree", "multi_output_tree"),
        "A tree for each output, or one tree whose leaves are vectors.",
        TREES,
    )
    process_type: str = _row(
        "default", one_of("default", "update"), "Adds rounds, or reworks the model's own.", TREES
    )
    rate_drop: float = _row(0.0, CHANCE, "The chance that a round drops a tree.", TREES)
    skip_drop: float = _row(0.0, CHANCE, "The chance that a round drops none.", TREES)
    one_drop: bool = _row(False, FLAG, "Drops at least one tree, unless skipping.", TREES)
    sample_type: str = _row(
        "uniform", one_of("uniform", "weighted"), "Drops trees equally, or by weight.", TREES
    )
    normalize_type: str = _row(
        "tree",
        one_of("tree", "forest"),
        "A new tree weighs as much as each dropped one, or as all of them.",
        TREES,
    )
    refresh_leaf: bool = _row(True, FLAG, "Refits leaves, not just statistics.", uses.REFRESH)

    grow_policy: str = _row(
        "depthwise",
        one_of("depthwise", "lossguide"),
        "Splits the shallowest leaf first, or the one with the highest gain.",
        BINS,
    )
    max_leaves: int = _row(0, integer(), "The most leaves in a tree; 0 is no limit.", BINS)
    max_bin: int | None = _row(
        None,
        integer(2, 65_536),
        f"The most bins for a feature: {DEFAULT_MAX_BIN}, or a `QuantileDMatrix`'s own.",
        BINS,
    )
    max_cat_to_onehot: int = _row(
        4, integer(1), "With fewer categories than this, a split sets one apart.", BINS
    )
    max_cat_threshold: int = _row(
        64, integer(1), "Otherwise a split sets fewer than this many apart.", BINS
    )
    cat_smooth: float = _row(
        0.0,
        number(),
        "Shrinks each category toward its node, as if by this sum of Hessians. A category that "
        "weighs less is never set apart. Not in XGBoost.",
        BINS,
    )
    min_samples_leaf: int = _row(
        1,
        integer(1),
        "The fewest rows in a leaf, of those that are sampled and have weight. Not in XGBoost.",
        BINS,
    )
    extra_trees: bool = _row(
        False, FLAG, "A node tries one random split of each feature. Not in XGBoost.", BINS
    )
    packed_sums: bool = _row(
        True, FLAG, "Lets large data be searched with 16-bit gradients. Not in XGBoost.", BINS
    )
    max_cached_hist_node: int | None = _row(
        None,
        integer(1, 2**64 - 1),
        "The most histograms in memory, at least 4. It changes the speed, never the model.",
        BINS,
    )

    feature_selector: str = _row(
        "cyclic",
        one_of("cyclic", "shuffle", "random", "greedy", "thrifty"),
        "The order in which a round updates the weights.",
        LINEAR,
    )
    tolerance: float = _row(
        0.0, number(), "A round that would move no weight more is void.", LINEAR
    )
    top_k: int = _row(0, integer(), "The most updates in a round; 0 is all.", uses.TOP_FEATURES)

    scale_pos_weight: float = _row(
        1.0, number(), "Multiplies the weight of rows labelled 1.", uses.WEIGHTED
    )
    huber_slope: float = _row(
        1.0, ranges.POSITIVE, "The error at which the loss turns linear.", uses.HUBER
    )
    quantile_alpha: tuple[float, ...] = _row(
        (), ranges.LEVELS, "The quantiles to predict.", uses.QUANTILES
    )
    expectile_alpha: tuple[float, ...] = _row(
        (), ranges.LEVELS, "The expectiles to predict.", uses.EXPECTILES
    )
    tweedie_variance_power: float = _row(
        1.5, ranges.POWER, "From Poisson's variance, at 1, toward gamma's.", uses.TWEEDIE
    )
    aft_loss_distribution: str = _row(
        "normal", one_of("normal", "logistic", "extreme"), "The noise in log time.", uses.AFT
    )
    aft_loss_distribution_scale: float = _row(1.0, ranges.POSITIVE, "Its scale.", uses.AFT)
    lambdarank_pair_method: str = _row(
        "topk",
        one_of("topk", "mean"),
        "Pairs the top rows with all below them, or every row with random others.",
        RANKING,
    )
    lambdarank_num_pair_per_sample: int | None = _row(
        None, integer(1, 2**32 - 1), "How many top rows (32), or pairs for each row (1).", RANKING
    )
    lambdarank_normalization: bool = _row(True, FLAG, "Damps groups with many pairs.", RANKING)
    lambdarank_score_normalization: bool = _row(
        True, FLAG, "Damps pairs whose scores are far apart.", RANKING
    )
    lambdarank_unbiased: bool = _row(
        False, FLAG, "Learns and removes the bias of clicks toward a group's first rows.", RANKING
    )
    lambdarank_bias_norm: float = _row(1.0, number(), "Regularises that bias.", RANKING)
    ndcg_exp_gain: bool = _row(True, FLAG, "A label's gain is 2**label - 1, not itself.", uses.NDCG)

    @property
    def is_linear(self) -> bool:
        """Whether the booster is the linear model, and not trees."""
        return self.booster == "gblinear"

    @property
    def is_update(self) -> bool:
        """Whether rounds update the trees of a trained model, and add none."""
        return self.process_type == "update" and not self.is_linear

    @property
    def has_column_sampling(self) -> bool:
        """Whether any `colsample_` parameter is below 1."""
        return min(self.colsample_bytree, self.colsample_bylevel, self.colsample_bynode) < 1

    @property
    def has_sampling(self) -> bool:
        """Whether a tree's rows, features or thresholds are drawn at random."""
        return self.subsample < 1 or self.has_column_sampling or self.extra_trees

    @property
    def has_dropout(self) -> bool:
        """Whether a round may leave out earlier trees, as in DART."""
        return self.rate_drop > 0 or self.one_drop


def _rows() -> dict[str, Row]:
    rows = {}
    for each in fields(Params):
        names, values, doc, use = each.metadata["row"]
        rows[each.name] = Row(each.name, names or (each.name,), each.default, values, doc, use)
    return rows


ROWS = _rows()
ROWS_BY_NAME = {name: row for row in ROWS.values() for name in row.names}
