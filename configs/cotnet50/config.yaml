# CoTNet-50 on ImageNet, for 8 GPUs. The paper (Li et al., 2021) reports 81.3% top-1 for this model;
# nothing has been measured here.
seed: 1
amp: true

data_loader:
  data_path: imagenet
  batch_size: 80
  vbatch_size: 128

model:
  name: cotnet50
  drop: 0.25
  drop_path: 0.1
  model_ema: true
  model_ema_decay: 0.9999

BN:
  dist_bn: reduce

augmentation:
  aa: rand-m15-mstd0.5-n2
  mixup: 0.8
  cutmix: 1.0
  train_interpolation: bicubic

solver:
  opt: sgd
  lr_base: 0.1
  weight_decay: 4e-5
  sched: cosine
  epochs: 350
  warmup_epochs: 5
  cooldown_epochs: 0
