"""From files to a trained model, and from a model and files to predictions."""
