"""One file for each way to adapt a model."""
