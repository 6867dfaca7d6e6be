"""`hornbeam demo`."""

from typing import Any

from hornbeam._cli.messages import result

_ROUNDS = 100
_FEATURES_SHOWN = 8
_BAR_WIDTH = 50


def demo() -> None:
    """Train on a real table, and show what the model found."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    from hornbeam import training
    from hornbeam._cli.progress import rounds_bar
    from hornbeam.core import DMatrix

    table = load_breast_cancer()
    names = table.feature_names.tolist()
    malignant = table.target_names[table.target] == "malignant"
    rows = train_test_split(range(len(malignant)), stratify=malignant, random_state=0)
    train, held_out = (
        DMatrix(table.data[part], label=malignant[part], feature_names=names) for part in rows
    )
    result(f"Is a tumour malignant? Wisconsin breast cancer data, {len(names)} measurements each.")
    result(f"Training on {train.num_row()} tumours, and holding out {held_out.num_row()}.")

    parameters = {
        "objective": "binary:logistic",
        "eval_metric": ["auc", "error"],
        "max_depth": 3,
        "eta": 0.1,
    }
    history: Any = {}
    with rounds_bar(_ROUNDS) as bar:
        booster = training.train(
            parameters,
            train,
            _ROUNDS,
            evals=[(held_out, "held-out")],
            evals_result=history,
            verbose_eval=False,
            callbacks=[bar],
        )
    result(f"\nHeld-out AUC:      {history['held-out']['auc'][-1]:.3f}")
    result(f"Held-out accuracy: {1 - history['held-out']['error'][-1]:.1%}")

    gains = booster.get_score(importance_type="total_gain")
    total = sum(gains.values())
    result("\nThe features that matter, by share of the gain:")
    for name in sorted(gains, key=gains.__getitem__, reverse=True)[:_FEATURES_SHOWN]:
        share = gains[name] / total
        result(f"  {name:<24}{share:6.1%}  {'#' * round(share * _BAR_WIDTH)}")
    result("\nNow try your own table: hornbeam train DATA --target COLUMN --model model.json")
