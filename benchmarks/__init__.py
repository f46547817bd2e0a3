"""`make bench`: each feature beside a baseline, in one run."""
