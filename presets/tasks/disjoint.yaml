# @package _global_
tasks:
  - {name: digits01, after: stem, classes: [0, 1]}
  - {name: digits23, after: digits01, classes: [2, 3]}
  - {name: digits45, after: digits23, classes: [4, 5]}
  - {name: digits67, after: digits45, classes: [6, 7]}
  - {name: digits89, after: digits67, classes: [8, 9]}
