"""The forest as plain arrays, and its file formats. Knows nothing of training."""
