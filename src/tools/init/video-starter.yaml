# `trainer check --folder .` tries this out, and `trainer keys` lists every key.
seed: 1

data_loader:
  batch_size: 8

video:
  num_frames: 8
  sparse_sample: true  # the frames are spread over the whole video
  test_num_segment: 1
  test_num_crop: 1

model:
  name: videomae_small_patch16_224  # from scratch; model.initial_checkpoint gives it VideoMAE's weights, which score far higher
  head_init_scale: 1

augmentation:
  img_size: 112
  scale: [0.5, 1.0]
  hflip: 0  # 0.5 if a mirror image is of the same class

solver:
  opt: adamw
  lr: 3e-4
  weight_decay: 0.05
  sched: cosine
  sched_on_updates: true
  epochs: 30
  warmup_epochs: 3
  cooldown_epochs: 0
  checkpoint_hist: 1
