"""`hornbeam demo`."""

_ROUNDS = 100
_FEATURES_SHOWN = 8
_BAR_WIDTH = 50


def demo() -> None:
    """Train on a real table, and show what the model found."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    from hornbeam._cli.fitting import Job, fit, scores
    from hornbeam._tabular.schema import Schema
    from hornbeam.core import DMatrix

    table = load_breast_cancer()
    names = table.feature_names.tolist()
    malignant = table.target_names[table.target] == "malignant"
    rows = train_test_split(range(len(malignant)), stratify=malignant, random_state=0)
    train, held_out = (
        DMatrix(table.data[part], label=malignant[part], feature_names=names) for part in rows
    )
    print(f"Is a tumour malignant? Wisconsin breast cancer data, {len(names)} measurements each.")
    print(
        f"Training on {train.num_row()} tumours, and holding out {held_out.num_row()}.", flush=True
    )

    parameters = {
        "objective": "binary:logistic",
        "eval_metric": ["auc", "error"],
        "max_depth": 3,
        "eta": 0.1,
    }
    booster = fit(Job(parameters, {"train": train}, Schema()), _ROUNDS)
    score = scores(booster, {"held": held_out})
    print(f"\nHeld-out AUC:      {score['held-auc']:.3f}")
    print(f"Held-out accuracy: {1 - score['held-error']:.1%}")

    gains = booster.get_score(importance_type="total_gain")
    total = sum(gains.values())
    print("\nThe features that matter, by share of the gain:")
    for name in sorted(gains, key=gains.__getitem__, reverse=True)[:_FEATURES_SHOWN]:
        share = gains[name] / total
        print(f"  {name:<24}{share:6.1%}  {'#' * round(share * _BAR_WIDTH)}")
    print("\nNow try your own table: hornbeam train DATA --target COLUMN --model model.json")
