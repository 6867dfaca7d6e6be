"""Generated tables, which hornbeam and XGBoost can both train on."""

import numpy as np
import pandas as pd
import scipy.sparse

CLASSES = 3
OBJECTIVES = [
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:logistic",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:quantileerror",
    "reg:expectileerror",
    "reg:gamma",
    "reg:tweedie",
    "count:poisson",
    "binary:logistic",
    "binary:logitraw",
    "binary:hinge",
    "multi:softmax",
    "multi:softprob",
    "survival:cox",
    "survival:aft",
    "rank:ndcg",
    "rank:map",
    "rank:pairwise",
]
# Their intercepts are the loss's optimum, where XGBoost's are estimates of it.
OWN_INTERCEPT = [
    "reg:squaredlogerror",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:expectileerror",
    "survival:cox",
    "survival:aft",
]


class Table:
    """Features, with a `DMatrix`'s keyword arguments in `info`. One thread is the default."""

    def __init__(self, values, **info):
        self.values, self.info = values, info

    @property
    def label(self):
        return self.info["label"]

    def changed(self, **changes):
        return Table(**{"values": self.values} | self.info | changes)

    def rows(self, chosen):
        values = getattr(self.values, "iloc", self.values)[chosen]
        return Table(values, **{name: column[chosen] for name, column in self.info.items()})

    def sparse(self, layout=scipy.sparse.csr_matrix):
        """With the missing values left out, and the zeros stored."""
        present = np.nonzero(~np.isnan(self.values))
        return self.changed(values=layout((self.values[present], present), self.values.shape))

    def matrix(self, library, nthread=1):
        return library.DMatrix(self.values, **self.info, nthread=nthread)

    def train(self, library, params=None, rounds=5, **options):
        params = {"nthread": 1} | (params or {})
        matrix = self.matrix(library, params["nthread"])
        return library.train(params, matrix, rounds, **{"verbose_eval": False} | options)

    def fitted(self, library, params=None, rounds=5, **options):
        """The margins of these rows, from a model that was trained on them."""
        model = self.train(library, params, rounds, **options)
        return model.predict(self.matrix(library), output_margin=True)


def generated(
    objective="reg:squarederror",
    *,
    rows=600,
    columns=6,
    levels=None,
    missing=0.0,
    weighted=False,
    seed=0,
):
    """A noisy function of the first four columns, as labels that suit `objective`.

    With `levels`, a column has at most that many distinct values, so that each can have a bin.
    """
    random = np.random.default_rng(seed)
    values = random.uniform(-2, 2, (rows, columns))
    if levels:
        values = np.floor(values * levels / 4) * 4 / levels
    first, second, third, fourth = values.T[:4]
    score = first + np.sin(2 * second) + third * fourth / 2 + random.normal(0, 0.4, rows)
    values[random.random(values.shape) < missing] = np.nan
    info = _labels(objective, score, random)
    if weighted:
        count = len(np.unique(info["qid"])) if "qid" in info else rows
        info["weight"] = random.uniform(0.5, 2, count).astype(np.float32)
    return Table(values.astype(np.float32), **info)


def _labels(objective, score, random):
    family, _, name = objective.partition(":")
    positive = np.exp(score / 3)
    if family == "binary":
        return {"label": (score > 0.3).astype(np.float32)}
    if family == "multi":
        return {"label": np.digitize(score, [-0.8, 0.5])}
    if family == "rank":
        grades = np.digitize(score, [0.5] if name == "map" else [0, 1, 2])
        return {"label": grades, "qid": np.sort(random.integers(len(score) // 20, size=len(score)))}
    if name in ("poisson", "tweedie"):
        return {"label": random.poisson(positive)}
    if name in ("gamma", "squaredlogerror"):
        return {"label": positive}
    if name == "logistic":
        return {"label": positive / (1 + positive)}
    if name == "cox":
        return {"label": positive * random.choice([-1, 1, 1], len(score))}
    if name == "aft":
        # Exact times, and times censored on the right, on the left and on both sides.
        factors = np.array([(1, 1), (0.8, np.inf), (0, 1.2), (0.7, 1.4)])
        lower, upper = positive * random.choice(factors, len(score)).T
        return {"label_lower_bound": lower, "label_upper_bound": upper}
    return {"label": score}


def with_categories(objective="reg:squarederror", *, sizes=(3, 9, 30), rows=3000, missing=0.0):
    """A frame of one numeric column, then a categorical one of each size. All of them matter."""
    random = np.random.default_rng(0)
    score = random.integers(-10, 10, rows) / 10
    frame = pd.DataFrame({"number": score})
    for size in sizes:
        codes = random.integers(size, size=rows)
        score = score + random.normal(0, 0.7, size)[codes]
        codes[random.random(rows) < missing] = -1
        levels = [f"level {level}" for level in random.permutation(size)]
        frame[f"of {size}"] = pd.Categorical.from_codes(codes, levels)
    score = score - score.mean() + random.normal(0, 0.4, rows)
    weight = random.uniform(0.5, 2, rows)
    return Table(frame, weight=weight, **_labels(objective, score, random))


def with_targets(objective="reg:squarederror", **options):
    """Like `generated`, with three columns of labels."""
    table = generated(objective, **options)
    random, values = np.random.default_rng(1), np.nan_to_num(table.values)
    scores = [values[:, column] + random.normal(0, 0.4, len(values)) for column in (1, 4)]
    others = [_labels(objective, score, random)["label"] for score in scores]
    return table.changed(label=np.column_stack([table.label, *others]))


def params_for(objective):
    """The objective, with whatever else it cannot do without."""
    needs = {
        "multi:softmax": {"num_class": CLASSES},
        "multi:softprob": {"num_class": CLASSES},
        "reg:quantileerror": {"quantile_alpha": [0.2, 0.5, 0.9]},
        "reg:expectileerror": {"expectile_alpha": [0.2, 0.5, 0.9]},
    }
    return {"objective": objective} | needs.get(objective, {})
