# @package _global_
defaults: [/tasks/disjoint, _self_]
data: {name: starter, kind: digits, root: data/download}
users: [rendered, mnist]
unseen: [optdigits]
held_out: []
unseen_tasks: [[3, 7], [4, 7, 9]]
