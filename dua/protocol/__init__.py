"""The files that pass between server and device, with their typed headers."""
