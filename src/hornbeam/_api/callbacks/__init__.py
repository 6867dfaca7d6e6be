"""The training callbacks, which `hornbeam.callback` publishes."""
