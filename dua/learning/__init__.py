"""The one training loop, importance routine, weighted mean and scorer."""
