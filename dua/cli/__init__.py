"""The `dua` command."""
