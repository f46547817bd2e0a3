# Each stage's `params` are all that it can read, and its last `deps`, the code that it imports.
# `make deps` rewrites those code lines. docs/pipeline.md describes the stages.
stages:
  check:
    cmd: python -m stages.check
    params:
      - params.yaml:
    deps:
      # code
      - dua/base
      - dua/data/catalogue.py
      - dua/data/categories.py
      - dua/data/users.py
      - dua/experiments/parameters.py
      - dua/pipeline
      - stages/check.py
    outs:
      - models/none
      - data/folders/.checked

  download:
    cmd: python -m stages.download
    params: [data.name, data.root, unseen]
    deps:
      - models/none
      # code
      - dua/base/errors.py
      - dua/base/files.py
      - dua/base/settings.py
      - dua/data/download.py
      - dua/data/remote.py
      - dua/experiments/parameters.py
      - dua/pipeline
      - stages/download.py
    outs:
      - data/download

  folder:
    foreach: ${folders}
    do:
      cmd: python -m stages.folder ${key}
      params: [folders]
      deps:
        - models/none
        - ${item}
        # code
        - dua/base
        - dua/data/categories.py
        - dua/data/similarity.py
        - dua/data/web
        - dua/experiments/parameters.py
        - dua/images
        - dua/pipeline
        - stages/folder.py
      outs:
        - data/folders/${key}

  split:
    cmd: python -m stages.split
    params: [seed, data, tasks, users, unseen, held_out, profiles, folders, earlier, split,
      "stem.${data.kind}.backbone", "stem.${data.kind}.size"]
    deps:
      - data/download/sources.json
      - data/folders
      - ${data.root}
      - ${earlier}
      # code
      - dua/base
      - dua/data
      - dua/data/sets
      - dua/experiments/parameters.py
      - dua/images
      - dua/pipeline
      - stages/split.py
    outs:
      - data/split

  stem:
    cmd: python -m stages.stem ${tasks[0].name}
    params: [seed, data.kind, earlier, "stem.${data.kind}"]
    deps:
      - data/split/tasks/${tasks[0].name}.safetensors
      - ${earlier}
      # code
      - dua/base
      - dua/experiments/parameters.py
      - dua/networks
      - dua/networks/classifier
      - dua/pipeline
      - dua/server/distortions.py
      - dua/server/holdings.py
      - dua/server/memory.py
      - dua/server/starting.py
      - stages/stem.py
    outs:
      - models/experts/stem.safetensors
      - data/statistics/stem.safetensors

  features:
    foreach: ${tasks}
    do:
      cmd: python -m stages.features ${item.name}
      params: [seed, features]
      deps:
        - data/split/tasks/${item.name}.safetensors
        - models/experts/stem.safetensors
        # code
        - dua/base
        - dua/experiments/parameters.py
        - dua/networks/classifier
        - dua/pipeline
        - dua/server/distortions.py
        - stages/encoding.py
        - stages/features.py
      outs:
        - data/features/${item.name}.safetensors

  user_features:
    foreach: ${users}
    do: &set_features
      cmd: python -m stages.user_features ${item}
      deps:
        - data/split/sets/${item}.safetensors
        - models/experts/stem.safetensors
        # code
        - dua/base
        - dua/experiments/parameters.py
        - dua/networks/classifier
        - dua/pipeline
        - dua/server/distortions.py
        - stages/encoding.py
        - stages/user_features.py
      outs:
        - data/set_features/${item}.safetensors

  unseen_features:
    foreach: ${unseen}
    do: *set_features

  held_out_features:
    foreach: ${held_out}
    do: *set_features

  train:
    foreach: ${tasks}
    do:
      cmd: python -m stages.train ${item.name} ${item.after}
      params: [seed, data.kind, memory.keep, "memory.${data.kind}", "train.${data.kind}"]
      deps:
        - data/features/${item.name}.safetensors
        - models/experts/${item.after}.safetensors
        - data/statistics/${item.after}.safetensors
        # code
        - dua/base
        - dua/experiments/parameters.py
        - dua/networks/classifier
        - dua/networks/training.py
        - dua/pipeline
        - dua/server/experts.py
        - dua/server/memory.py
        - stages/train.py
      outs:
        - models/experts/${item.name}.safetensors
        - data/statistics/${item.name}.safetensors
        - metrics/details/training/${item.name}.json

  release:
    cmd: python -m stages.release
    params: [seed, tasks, earlier, memory.keep, importance, merge.sharpness]
    deps:
      - models/experts
      - data/${memory.keep}
      - ${earlier}
      # code
      - dua/base
      - dua/experiments/parameters.py
      - dua/networks
      - dua/networks/classifier
      - dua/pipeline
      - dua/server/holdings.py
      - dua/server/memory.py
      - stages/release.py
    outs:
      - models/release

  importance:
    foreach: ${users}
    do:
      cmd: python -m stages.importance ${item}
      params: [seed, privacy]
      deps:
        - models/release/device
        - data/set_features/${item}.safetensors
        # code
        - dua/base
        - dua/device/privacy.py
        - dua/device/sending.py
        - dua/experiments/parameters.py
        - dua/networks
        - dua/networks/classifier
        - dua/pipeline
        - dua/protocol
        - stages/importance.py
      outs:
        - data/uploads/${item}.safetensors

  merge:
    foreach: ${users}
    do:
      cmd: python -m stages.merge ${item}
      params: [merge.weights]
      deps:
        - models/release
        - data/uploads/${item}.safetensors
        # code
        - dua/base
        - dua/experiments/parameters.py
        - dua/networks
        - dua/networks/classifier
        - dua/pipeline
        - dua/protocol
        - dua/server/holdings.py
        - dua/server/inbox.py
        - dua/server/memory.py
        - dua/server/rules
        - stages/merge.py
      outs:
        - models/merged/${item}.safetensors

  head:
    foreach: ${users}
    do:
      cmd: python -m stages.head ${item}
      params: [seed, memory.keep, head]
      deps:
        - models/release
        - models/merged/${item}.safetensors
        - data/${memory.keep}
        # code
        - dua/base
        - dua/experiments/parameters.py
        - dua/networks
        - dua/networks/classifier
        - dua/pipeline
        - dua/protocol
        - dua/server/holdings.py
        - dua/server/memory.py
        - dua/server/personalise.py
        - dua/server/rehearsal.py
        - dua/server/rules
        - stages/head.py
        - stages/loading.py
      outs:
        - models/personal/${item}.safetensors
        - data/heads/${item}.safetensors

  adapt:
    foreach: ${users}
    do:
      cmd: python -m stages.adapt ${item}
      params: [seed, adapt]
      deps:
        - models/personal/${item}.safetensors
        - data/set_features/${item}.safetensors
        # code
        - dua/base
        - dua/device/adaptation
        - dua/experiments/parameters.py
        - dua/networks/classifier
        - dua/networks/training.py
        - dua/pipeline
        - stages/adapt.py
      outs:
        - models/adapted/${item}.safetensors

  evaluate_user:
    foreach: ${users}
    do:
      cmd: python -m stages.evaluate ${item} ${item}
      params: &evaluate [seed, unseen_tasks, merge.weights, adapt]
      deps:
        - models/release
        - data/set_features/${item}.safetensors
        - data/uploads/${item}.safetensors
        - data/heads/${item}.safetensors
        - models/personal/${item}.safetensors
        - models/adapted/${item}.safetensors
        # code
        - dua/base
        - dua/device/adaptation
        - dua/experiments
        - dua/networks
        - dua/networks/classifier
        - dua/pipeline
        - dua/protocol
        - dua/server/holdings.py
        - dua/server/inbox.py
        - dua/server/memory.py
        - dua/server/rules
        - stages/evaluate.py
      outs:
        - metrics/details/sets/${item}

  evaluate:
    foreach: ${unseen}
    do:
      cmd: python -m stages.evaluate ${item} ${users[0]}
      params: *evaluate
      deps:
        - models/release
        - data/set_features/${item}.safetensors
        - data/uploads/${users[0]}.safetensors
        - data/heads/${users[0]}.safetensors
        - models/personal/${users[0]}.safetensors
        # code
        - dua/base
        - dua/device/adaptation
        - dua/experiments
        - dua/networks
        - dua/networks/classifier
        - dua/pipeline
        - dua/protocol
        - dua/server/holdings.py
        - dua/server/inbox.py
        - dua/server/memory.py
        - dua/server/rules
        - stages/evaluate.py
      outs:
        - metrics/details/sets/${item}

  joint:
    cmd: python -m stages.joint
    params: [seed, data.kind, tasks, "train.${data.kind}", "joint.${data.kind}"]
    deps:
      - data/features
      - models/experts/stem.safetensors
      # code
      - dua/base
      - dua/experiments/baselines/pooled.py
      - dua/experiments/parameters.py
      - dua/networks/classifier
      - dua/networks/training.py
      - dua/pipeline
      - stages/joint.py
    outs:
      - models/joint.safetensors
      - data/probe.safetensors

  ablation:
    cmd: python -m stages.ablation
    params: [seed, users, unseen, held_out, memory.keep, privacy, head, adapt]
    deps:
      - models/release
      - models/joint.safetensors
      - data/probe.safetensors
      - data/set_features
      - data/uploads
      - data/${memory.keep}
      # code
      - dua/base
      - dua/data/users.py
      - dua/device/adaptation
      - dua/device/privacy.py
      - dua/device/sending.py
      - dua/experiments
      - dua/networks
      - dua/networks/classifier
      - dua/pipeline
      - dua/protocol
      - dua/server/holdings.py
      - dua/server/inbox.py
      - dua/server/memory.py
      - dua/server/personalise.py
      - dua/server/rehearsal.py
      - dua/server/rules
      - stages/ablation.py
      - stages/loading.py
    outs:
      - metrics/details/ablation.json

  audit:
    cmd: python -m stages.audit
    params: [seed, users, privacy, audit]
    deps:
      - models/release/device
      - data/split/sets
      - data/set_features
      # code
      - dua/base
      - dua/data/users.py
      - dua/device/privacy.py
      - dua/device/sending.py
      - dua/experiments/audit.py
      - dua/experiments/parameters.py
      - dua/networks
      - dua/networks/classifier
      - dua/pipeline
      - dua/protocol
      - stages/audit.py
    outs:
      - metrics/details/audit

  cohort:
    cmd: python -m stages.cohort
    params: [seed, users, memory.keep, privacy, head, adapt, cohort]
    deps:
      - models/release
      - data/set_features
      - data/${memory.keep}
      # code
      - dua/base
      - dua/data/users.py
      - dua/device/adaptation
      - dua/device/privacy.py
      - dua/device/sending.py
      - dua/experiments
      - dua/networks
      - dua/networks/classifier
      - dua/pipeline
      - dua/protocol
      - dua/server/executor.py
      - dua/server/holdings.py
      - dua/server/memory.py
      - dua/server/personalise.py
      - dua/server/rehearsal.py
      - dua/server/rules
      - stages/cohort.py
      - stages/loading.py
    outs:
      - metrics/details/cohort.json

  baseline:
    foreach: ${baselines.runs}
    do:
      cmd: python -m stages.baseline ${item}
      params: [seed, data.kind, tasks, users, "train.${data.kind}", privacy, adapt, baselines.federation]
      deps:
        - models/release/device
        - models/experts/stem.safetensors
        - models/joint.safetensors
        - models/personal
        - models/adapted
        - data/features
        - data/set_features
        - data/uploads
        # code
        - dua/base
        - dua/device/adaptation
        - dua/device/privacy.py
        - dua/device/sending.py
        - dua/experiments/baselines
        - dua/experiments/counting.py
        - dua/experiments/parameters.py
        - dua/experiments/scores.py
        - dua/networks
        - dua/networks/classifier
        - dua/pipeline
        - dua/protocol
        - dua/server/executor.py
        - stages/baseline.py
      outs:
        - metrics/details/baselines/${item}.json

  report:
    cmd: python -m stages.report
    params: [seed, recipe, data.kind, users, unseen, "stem.${data.kind}", memory.keep, privacy, merge.weights,
      baselines.runs]
    deps:
      - data/split/facts.json
      - data/uploads
      - metrics/details
      - dua/experiments/report/report.html
      # code
      - dua/base/errors.py
      - dua/base/files.py
      - dua/base/settings.py
      - dua/experiments/counting.py
      - dua/experiments/parameters.py
      - dua/experiments/report/page.py
      - dua/pipeline
      - stages/report.py
    outs:
      - metrics/report.html:
          cache: false
      - metrics/plots:
          cache: false
    metrics:
      - metrics/summary.json:
          cache: false

plots:
  - Accuracy, task unknown:
      template: bar_horizontal
      x: accuracy
      y:
        metrics/plots/accuracy.csv: score
  - Ablation, mean over users, task unknown:
      template: bar_horizontal
      x: accuracy
      y:
        metrics/plots/ablation.csv: step
  - Earlier tasks after each merge, task known:
      x: tasks
      y:
        metrics/plots/sequence.csv: [expert, merged]
  - Training loss, tasks in sequence:
      x: epoch
      y:
        metrics/plots/training.csv: loss
