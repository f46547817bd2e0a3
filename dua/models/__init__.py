"""Frozen stem, trained trunk, heads; and the files that pass between server and device."""
