"""One short script per stage of dvc.yaml: read, call the library, write."""

import gc

gc.disable()  # until a stage's imports are done: collecting during PyTorch's takes a quarter of its start-up
