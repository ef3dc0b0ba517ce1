# Four classes of videos that differ only in the order of their frames. Guessing scores 25%.
seed: 1

data_loader:
  data_path: data  # holds train.csv and val.csv or, as here, train/<class>/ and val/<class>/
  batch_size: 16

video:
  num_frames: 8
  sampling_rate: 1
  test_num_segment: 1
  test_num_crop: 1

model:
  name: videomae_micro_patch8_32
  head_init_scale: 1  # the default is for fine-tuning

augmentation:
  scale: [0.8, 1.0]
  hflip: 0  # a mirror image would be of another class
  color_jitter: 0

solver:
  opt: adamw
  lr: 7e-4
  sched: cosine
  sched_on_updates: true
  epochs: 15
  warmup_epochs: 1
  cooldown_epochs: 0
