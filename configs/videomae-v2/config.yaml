# The defaults of VideoMAE V2's run_class_finetuning.py, to lay its flags over (docs/flags.md).
# It needs a pre-training checkpoint. No accuracy is claimed, and none has been measured here.
seed: 0
amp: true
amp_dtype: bfloat16

data_loader:
  data_path: kinetics400  # holds train.csv and val.csv
  batch_size: 64

video:
  num_frames: 16
  sampling_rate: 4
  num_sample: 2
  test_num_segment: 10
  test_num_crop: 3

model:
  name: videomae_base_patch16_224
  initial_checkpoint: pretrained.pth
  drop_path: 0.1
  model_ema_decay: 0.9999  # for model_ema, which is off

augmentation:
  aa: rand-m7-n4-mstd0.5-inc1
  train_interpolation: bicubic
  reprob: 0.25
  remode: pixel
  mixup: 0.8
  cutmix: 1.0

solver:
  opt: adamw
  opt_eps: 1e-8
  lr_base: 1e-3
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
  epochs: 25  # after the warm-up, so 30 in all
  cooldown_epochs: 0
  save_ckpt_freq: 100
