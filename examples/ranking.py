"""Order the results of simulated search queries, and stop when NDCG stops rising."""

import numpy as np
import pandas as pd

import hornbeam as xgb

rng = np.random.default_rng(0)
queries, results = 200, 20
table = pd.DataFrame(rng.normal(size=(queries * results, 3)), columns=["match", "age", "length"])
appeal = 2 * table["match"] - table["age"].abs() + rng.normal(size=len(table))
relevance = np.digitize(appeal, [0, 1.5, 3])  # From 0, useless, to 3.

# A column named qid gives each row's query. Rows are sorted by it.
table["qid"] = np.repeat(np.arange(queries), results)
train, valid, test = (table["qid"].between(*ends) for ends in [(0, 119), (120, 159), (160, 199)])

ranker = xgb.XGBRanker(max_depth=3, eval_metric="ndcg@5", early_stopping_rounds=10)
ranker.fit(table[train], relevance[train], eval_set=[(table[valid], relevance[valid])], verbose=0)

last = table["qid"] == queries - 1
order = np.argsort(-ranker.predict(table[last]))
print("Relevance of one query's results, as ranked:", *relevance[last][order])
print(f"Held-out NDCG@5: {ranker.score(table[test], relevance[test]):.3f}")
