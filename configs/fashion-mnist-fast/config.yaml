# Fashion-MNIST in few epochs: Muon, a rate that is held and then lowered, and images that start
# small. docs/performance.md has its measured accuracy and time.
#   scripts/fashion_mnist.py configs/fashion-mnist-fast/data
#   build/trainer --folder configs/fashion-mnist-fast
seed: 1

data_loader:
  data_path: data
  batch_size: 128
  vbatch_size: 250
  cache: memory

model:
  name: resnet14

augmentation:
  img_size: 28
  progressive_size: 20
  progressive_epochs: 2
  mean: [0.286]
  std: [0.353]
  scale: [1.0, 1.0]
  ratio: [1.0, 1.0]
  train_interpolation: bicubic
  color_jitter: 0
  tta: 2

solver:
  opt: muon
  lr: 0.02
  weight_decay: 0.05
  sched: wsd
  wsd_decay: 0.6
  sched_on_updates: true
  epochs: 3
  warmup_steps: 30
  cooldown_epochs: 0
  log_interval: 100

eval:
  during_training: false
