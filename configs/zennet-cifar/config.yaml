# The ZenNet of 0.5M parameters on CIFAR-10, as an image folder. The paper (Lin et al., 2021) reports
# 96.2% top-1; nothing has been measured here.
seed: 1

data_loader:
  data_path: cifar10
  batch_size: 64
  vbatch_size: 500

model:
  name: zennet_cifar10_model_size05M_res32
  weight_init: custom

BN:
  bn_momentum: 0.01

augmentation:
  crop_padding: 4
  aa: cifar10
  mixup: 0.2
  mixup_partner: random
  reprob: 0.5

solver:
  opt: sgd
  lr_base: 0.1
  weight_decay: 5e-4
  sched: cosine
  sched_on_updates: true
  warmup_lr: 0
  min_lr: 0
  epochs: 1440
  warmup_epochs: 5
  cooldown_epochs: 0
