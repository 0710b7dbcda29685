"""The inputs that a model and its artifacts are run on."""
