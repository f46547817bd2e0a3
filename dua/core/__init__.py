"""What every part uses, free of PyTorch: errors, files, seeds and settings."""
