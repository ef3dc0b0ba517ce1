# EfficientNet-B0 on ImageNet, taught by a B7 from the hub with NES's share and temperature.
# No paper reports this recipe's accuracy, and nothing has been measured here.
seed: 42
amp: true

data_loader:
  data_path: imagenet
  batch_size: 128
  vbatch_size: 256

model:
  name: efficientnet_b0
  drop: 0.2
  drop_path: 0.2
  model_ema: true
  model_ema_decay: 0.9999

distill:
  kd_model_name: tf_efficientnet_b7.ra_in1k  # on your own data, set teacher_checkpoint instead
  kd_alpha: 0.9
  kd_temperature: 20
  teacher_step: 2

augmentation:
  aa: original

solver:
  opt: rmsproptf
  opt_eps: 1e-3
  lr_base: 0.016
  weight_decay: 1e-5
  sched: step
  decay_epochs: 2.4
  decay_rate: 0.97
  warmup_lr: 1e-6
  epochs: 450
