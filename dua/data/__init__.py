"""Data sets, and how they are divided among tasks and simulated users."""
