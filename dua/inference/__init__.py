"""Releases and models as a device runs them: with NumPy and onnxruntime, and without PyTorch."""
