# Fine-tunes VideoMAE's ViT-B on Kinetics-400. It needs a pre-training checkpoint: from scratch, it will
# score far lower. No accuracy is claimed, and none has been measured here.
seed: 0
amp: true
amp_dtype: bfloat16

data_loader:
  data_path: kinetics400  # holds train.csv and val.csv
  batch_size: 8

video:
  num_frames: 16
  sampling_rate: 4
  num_sample: 2
  test_num_segment: 5
  test_num_crop: 3

model:
  name: videomae_base_patch16_224
  initial_checkpoint: pretrained.pth
  drop_path: 0.1

augmentation:
  aa: rand-m7-n4-mstd0.5-inc1
  train_interpolation: bicubic
  reprob: 0.25
  remode: pixel
  mixup: 0.8
  cutmix: 1.0

solver:
  opt: adamw
  lr_base: 7e-4
  lr_base_scale: linear
  lr_base_floors: true
  weight_decay: 0.05
  layer_decay: 0.75
  sched: cosine
  sched_on_updates: true
  warmup_prefix: true
  warmup_lr: 0
  min_lr: 1e-6
  warmup_epochs: 5
  epochs: 85  # after the warm-up
  cooldown_epochs: 0
