# @package _global_
defaults: [/tasks/disjoint, _self_]
data: {name: numbers, kind: digits, root: data/download}
users: [svhn, mnist]
unseen: [emnist, qmnist]
held_out: []
unseen_tasks: [[3, 7], [4, 7, 9]]
