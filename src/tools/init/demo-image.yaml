# Six shapes in random colours and poses. Guessing scores 17%.
# `trainer keys` lists every key; section.key=value on the command line overrides one.
seed: 1

data_loader:
  data_path: data  # holds train/<class>/ and val/<class>/
  batch_size: 32
  vbatch_size: 200

model:
  name: resnet8  # `trainer models` lists the others

augmentation:
  img_size: 32
  scale: [0.7, 1.0]  # a crop keeps at least 70% of the picture
  vflip: 0.5
  color_jitter: 0.2

solver:
  opt: adamw
  lr: 0.01
  weight_decay: 0.05
  sched: cosine
  epochs: 12
  warmup_epochs: 0
  cooldown_epochs: 0
  log_interval: 200
