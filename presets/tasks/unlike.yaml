# @package _global_
tasks:
  - {name: svhn, after: stem, source: svhn}
  - {name: gtsrb, after: svhn, source: gtsrb}
  - {name: eurosat, after: gtsrb, source: eurosat}
  - {name: dtd, after: eurosat, source: dtd}
