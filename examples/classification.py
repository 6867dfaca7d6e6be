"""Tell wine cultivars apart, with text labels, in a scikit-learn pipeline and search."""

from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

import hornbeam as xgb

wine = load_wine(as_frame=True)
X, y = wine.data, wine.target_names[wine.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

pipeline = Pipeline([("select", SelectKBest()), ("boost", xgb.XGBClassifier(n_estimators=30))])
grid = {"select__k": [4, 10], "boost__max_depth": [1, 3]}
search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(X_train, y_train)

print("Best settings:", search.best_params_)
print("First predictions:", *search.predict(X_test[:3]))
print(f"Held-out accuracy: {search.best_estimator_.score(X_test, y_test):.3f}")
