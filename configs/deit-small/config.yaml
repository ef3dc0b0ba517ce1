# DeiT-S on ImageNet, for a global batch of 1024 on 4 GPUs. The paper (Touvron et al., 2021) reports
# 79.8% top-1; nothing has been measured here.
seed: 0
amp: true

data_loader:
  data_path: imagenet
  batch_size: 256
  vbatch_size: 256

model:
  name: deit_small_patch16_224
  drop_path: 0.1

augmentation:
  aa: rand-m9-mstd0.5-inc1
  aug_repeats: 3
  mixup: 0.8
  cutmix: 1.0
  reprob: 0.25
  remode: pixel
  train_interpolation: bicubic
  crop_pct: 0.875

solver:
  opt: adamw
  lr_base: 5e-4
  lr_base_size: 512
  lr_base_scale: linear
  weight_decay: 0.05
  sched: cosine
  warmup_lr: 1e-6
  epochs: 300
  warmup_epochs: 5
  cooldown_epochs: 0
