"""The automatic estimators beside CatBoost, XGBoost and LightGBM at their defaults."""
