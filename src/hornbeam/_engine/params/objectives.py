"""Which parameters belong to each objective, and where XGBoost's files keep them."""

from typing import NamedTuple


class Section(NamedTuple):
    key: str
    names: tuple[str, ...]


_WEIGHTED = Section("reg_loss_param", ("scale_pos_weight",))
_CLASSES = Section("softmax_multiclass_param", ("num_class",))
_RANKING = Section(
    "lambdarank_param",
    (
        "lambdarank_bias_norm",
        "lambdarank_normalization",
        "lambdarank_num_pair_per_sample",
        "lambdarank_pair_method",
        "lambdarank_score_normalization",
        "lambdarank_unbiased",
        "ndcg_exp_gain",
    ),
)
_NONE = Section("", ())

SECTIONS = {
    "reg:squarederror": _WEIGHTED,
    "reg:squaredlogerror": _NONE,
    "reg:logistic": _WEIGHTED,
    "reg:pseudohubererror": Section("pseudo_huber_param", ("huber_slope",)),
    "reg:absoluteerror": _NONE,
    "reg:quantileerror": Section("quantile_loss_param", ("quantile_alpha",)),
    "reg:expectileerror": Section("expectile_loss_param", ("expectile_alpha",)),
    "reg:gamma": _WEIGHTED,
    "reg:tweedie": Section("tweedie_regression_param", ("tweedie_variance_power",)),
    "count:poisson": Section("poisson_regression_param", ("max_delta_step",)),
    "binary:logistic": _WEIGHTED,
    "binary:logitraw": _WEIGHTED,
    "binary:hinge": _NONE,
    "multi:softmax": _CLASSES,
    "multi:softprob": _CLASSES,
    "survival:cox": _NONE,
    "survival:aft": Section(
        "aft_loss_param", ("aft_loss_distribution", "aft_loss_distribution_scale")
    ),
    "rank:ndcg": _RANKING,
    "rank:map": _RANKING,
    "rank:pairwise": _RANKING,
}
FORMER_NAMES = {"reg:linear": "reg:squarederror"}
