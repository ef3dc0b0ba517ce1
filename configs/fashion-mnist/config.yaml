# A small ResNet on Fashion-MNIST, sized for a CPU. docs/performance.md has its measured accuracy.
#   scripts/fashion_mnist.py    lays the images out in data/
#   build/trainer --folder configs/fashion-mnist
seed: 1

data_loader:
  data_path: data
  batch_size: 128
  vbatch_size: 250

model:
  name: resnet14

augmentation:
  img_size: 28
  mean: [0.286]
  std: [0.353]
  scale: [0.85, 1.0]
  ratio: [0.9, 1.11]
  train_interpolation: bicubic
  color_jitter: 0

solver:
  opt: sgd
  lr: 0.15
  weight_decay: 5e-4
  sched: cosine
  epochs: 8
  warmup_epochs: 0
  cooldown_epochs: 0
  log_interval: 100
