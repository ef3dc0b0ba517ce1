# Procedure A3 of "ResNet strikes back" (Wightman et al., 2021), for a global batch of 2048 on 4 GPUs.
# The paper reports 78.1% top-1 on ImageNet when evaluating at 224 px; nothing has been measured here.
#   trainer eval --folder configs/resnet50-a3 augmentation.img_size=224
seed: 0
amp: true

data_loader:
  data_path: imagenet
  batch_size: 512
  vbatch_size: 512

model:
  name: resnet50

augmentation:
  img_size: 160
  crop_pct: 0.95
  aa: rand-m6-mstd0.5-inc1
  mixup: 0.1
  cutmix: 1.0

loss:
  smoothing: 0
  bce_loss: true
  bce_target_thresh: 0.2

solver:
  opt: lamb
  opt_eps: 1e-6
  lr_base: 0.008
  lr_base_size: 2048
  weight_decay: 0.02
  sched: cosine
  min_lr: 1e-6
  epochs: 100
  warmup_epochs: 5
  cooldown_epochs: 0
