"""Runs on the device. Only an upload leaves it."""
