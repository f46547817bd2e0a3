"""Personal image classifiers for users whose photographs never leave their device."""
