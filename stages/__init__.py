"""One short script per stage of dvc.yaml: read, call the library, write."""

import gc

# Until a stage's imports are done; `run` then exempts what they made from collection. Scanning PyTorch's objects
# again and again, and once more at exit, would add 0.8 s a stage: an eighth of the starter's run.
gc.disable()
