"""hornbeam beside XGBoost and LightGBM, on generated data: `python -m benchmarks.speed`."""
