# @package _global_
recipe: thesis
split: {per_task: 10000, validation: 0.2}
stem:
  digits: {backbone: pixels, size: 28, cut: input, pretrained: false, dropout: 0, hidden: [100, 100]}
  photos: {backbone: vgg11.tv_in1k, size: 224, cut: input, pretrained: true, dropout: 0.5, hidden: []}
features: {distortions: 0}
memory:
  keep: features
  digits: {clusters: 24, rank: 32, pooling: 0, spread: 1.2}
  photos: {clusters: 1, rank: 16, pooling: 0.9, spread: 1.75}
train:
  digits: {optimiser: sgd, schedule: plateau, rate: 0.001, batch: 20, epochs: 10, momentum: 0.9, weight_decay: 0,
    smoothing: 0, penalty: 1, draws: 6000}
  photos: {optimiser: sgd, schedule: plateau, rate: 0.001, batch: 30, epochs: 49, momentum: 0.9, weight_decay: 0,
    smoothing: 0, penalty: 1, draws: 1000}
specialist: {rank: 0, rate: 0.001, batch: 32, epochs: 3, megapixels: 70}
joint: {digits: 10, photos: 49}
importance: {method: mas, batch: 20, by_task: true, server_images: 2000}
privacy: {epsilon: null, delta: 0.00001, per_class: 1}
merge: {rule: importance, weights: user, sharpness: 1}
head: {config: best, epochs: 30, rate: 0.02, batch: 1024, smoothing: 0, draws: 8000}
adapt: {method: none}
cohort: {writers: 0, hard_cases: 0}
