"""What a device can do only with the full package, since it needs PyTorch."""
