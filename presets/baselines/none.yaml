# @package _global_
baselines:
  runs: []
