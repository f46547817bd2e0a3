# params.yaml is the base, so that edits to it survive `dvc exp run`. A later group wins over an earlier one.
defaults:
  - params
  - data: null
  - tasks: null
  - prior: null
  - recipe: null
  - baselines: null
  - _self_

hydra:
  searchpath:
    - file://.
