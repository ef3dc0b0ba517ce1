# The defaults of Zen-NAS's train_image_classification.py on ImageNet, to lay its flags over
# (docs/flags.md). It has none for the model, the batch size and the schedule, so these are examples.
# No accuracy is claimed, and none has been measured here.
data_loader:
  data_path: imagenet
  batch_size: 64

model:
  name: zennet_imagenet1k_flops400M_SE_res224

augmentation:
  img_size: 224
  crop_pct: 0.875
  interpolation: bicubic
  train_interpolation: bicubic
  color_jitter: 0.4
  lighting: 0.1

loss:
  smoothing: 0

solver:
  opt: momentum  # with adadelta, also set opt_eps: 1e-9
  lr_base: 0.1
  lr_base_scale: linear
  weight_decay: 4e-5
  sched: cosine
  sched_on_updates: true
  warmup_lr: 0  # for warmup_epochs, of which there are none
  min_lr: 0
  warmup_epochs: 0
  epochs: 90
  cooldown_epochs: 0
  recovery_interval: 10
  log_interval: 100
