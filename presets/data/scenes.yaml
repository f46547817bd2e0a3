# @package _global_
defaults: [/tasks/indoor, /prior/category, _self_]
data: {name: scenes, kind: photos, root: data/download}
unseen: []
held_out: [balanced]
unseen_tasks: []
