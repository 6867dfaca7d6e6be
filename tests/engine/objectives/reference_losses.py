"""Every objective's loss from its definition, in NumPy. Margins are rows by outputs.

Each function gives the loss of every row or, where rows do not stand alone, any terms of its sum.
"""

import itertools

import numpy as np
from scipy import special, stats

NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}


def softplus(x):
    return np.logaddexp(0, x)


def loss_of(params, table, margins):
    objective = params["objective"]
    if objective == "survival:aft":
        return accelerated_failure(params, table, margins[:, 0])
    label = np.asarray(table.label, np.float32).astype(float)[:, None]
    error = margins - label
    match objective:
        case "reg:squarederror":
            terms = error**2 / 2
        case "reg:squaredlogerror":
            terms = (np.log1p(margins) - np.log1p(label)) ** 2 / 2
        case "reg:logistic" | "binary:logistic" | "binary:logitraw":
            terms = softplus(margins) - label * margins
        case "reg:pseudohubererror":
            slope = params.get("huber_slope", 1)
            terms = slope * np.hypot(slope, error)
        case "reg:absoluteerror":
            terms = abs(error)
        case "reg:quantileerror":
            terms = np.maximum(error, 0) - np.array(params["quantile_alpha"]) * error
        case "reg:expectileerror":
            error = expectiles(margins) - label
            terms = abs((error >= 0) - np.array(params["expectile_alpha"])) * error**2 / 2
        case "reg:gamma":
            terms = label * np.exp(-margins) + margins
        case "reg:tweedie":
            one, two = (each - params.get("tweedie_variance_power", 1.5) for each in (1, 2))
            terms = np.exp(two * margins) / two - label * np.exp(one * margins) / one
        case "count:poisson":
            terms = np.exp(margins) - label * margins
        case "binary:hinge":
            terms = np.maximum(0, 1 - (2 * label - 1) * margins)
        case "multi:softmax" | "multi:softprob":
            terms = -np.take_along_axis(special.log_softmax(margins, 1), label.astype(int), 1)
        case "survival:cox":
            at_risk = np.where(abs(label.T) >= abs(label), margins.T, -np.inf)
            terms = (label > 0) * (special.logsumexp(at_risk, axis=1, keepdims=True) - margins)
    return terms.sum(axis=1) * np.where(label[:, 0] == 1, params.get("scale_pos_weight", 1), 1)


def expectiles(margins):
    return np.cumsum(np.column_stack([margins[:, 0], softplus(margins[:, 1:])]), axis=1)


def accelerated_failure(params, table, margins):
    noise = NOISES[params.get("aft_loss_distribution", "normal")]
    with np.errstate(divide="ignore"):
        low, high = (
            (np.log(table.info[f"label_{end}_bound"]) - margins)
            / params.get("aft_loss_distribution_scale", 1)
            for end in ("lower", "upper")
        )
    is_exact = low == high
    density = noise.pdf(np.where(is_exact, low, 0))
    return -np.log(np.where(is_exact, density, noise.cdf(high) - noise.cdf(low)))


def smooth_loss(params, table, start):
    """The function of the margins that a round at `start` descends, with rows of weight 1.

    It is the loss itself, but for a corner that must be rounded or a ranking that has only steps.
    """
    objective = params["objective"]
    if objective.startswith("rank:"):
        better, worse, costs = pairs_with_costs(objective, table, start[:, 0])
        return lambda margins: costs * softplus(margins[worse, 0] - margins[better, 0])
    if objective not in ("reg:absoluteerror", "reg:quantileerror"):
        return lambda margins: loss_of(params, table, margins)
    label = table.label[:, None]
    scale = np.average(abs(start - label) ** 0.5, axis=0, weights=table.info.get("weight")) ** 2
    if objective == "reg:absoluteerror":
        return lambda margins: scale * np.hypot(scale, margins - label)
    width, levels = 0.02 * scale, np.array(params["quantile_alpha"])
    return lambda margins: (
        scale * (width * softplus((margins - label) / width) - levels * (margins - label))
    )


def pairs_with_costs(objective, table, scores):
    """Each pair of a group with unequal labels, and how far a swap would move its metric."""
    pairs = []
    for query in np.unique(table.info["qid"]):
        rows = np.flatnonzero(table.info["qid"] == query)
        rows = rows[np.argsort(-scores[rows])]
        labels = table.label[rows]
        for better, worse in itertools.permutations(range(len(rows)), 2):
            if labels[better] > labels[worse]:
                swapped = labels.copy()
                swapped[[better, worse]] = labels[[worse, better]]
                change = quality(objective, swapped) - quality(objective, labels)
                cost = 1 if objective == "rank:pairwise" else abs(change)
                pairs.append((rows[better], rows[worse], cost))
    return map(np.array, zip(*pairs, strict=True))


def quality(objective, labels):
    """The mean average precision, or else the NDCG, of labels in their ranked order."""
    ranks = np.arange(1, len(labels) + 1)
    if objective == "rank:map":
        return (labels * np.cumsum(labels) / ranks).sum() / labels.sum()
    gains = 2.0**labels - 1
    return (gains / np.log2(ranks + 1)).sum() / (np.sort(gains)[::-1] / np.log2(ranks + 1)).sum()
