"""XGBoost's classes and functions over the engine, which the public modules export."""
