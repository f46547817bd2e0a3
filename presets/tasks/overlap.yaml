# @package _global_
tasks:
  - {name: digits01, after: stem, classes: [0, 1]}
  - {name: digits12, after: digits01, classes: [1, 2]}
  - {name: digits23, after: digits12, classes: [2, 3]}
  - {name: digits34, after: digits23, classes: [3, 4]}
  - {name: digits45, after: digits34, classes: [4, 5]}
  - {name: digits56, after: digits45, classes: [5, 6]}
  - {name: digits67, after: digits56, classes: [6, 7]}
  - {name: digits78, after: digits67, classes: [7, 8]}
  - {name: digits89, after: digits78, classes: [8, 9]}
  - {name: digits90, after: digits89, classes: [9, 0]}
