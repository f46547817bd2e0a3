"""One file for each way to merge experts."""
