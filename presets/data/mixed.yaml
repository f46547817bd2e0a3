# @package _global_
defaults: [/tasks/unlike, _self_]
data: {name: mixed, kind: photos, root: data/download}
users: [svhn, gtsrb, eurosat, dtd, svhn_gtsrb, eurosat_dtd, everyone, five_images]
unseen: []
held_out: []
unseen_tasks: []
