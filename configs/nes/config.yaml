# The defaults of NES's train.py, to lay its flags over (docs/flags.md).
# No accuracy is claimed, and none has been measured here.
seed: 42

data_loader:
  data_path: imagenet
  batch_size: 32
  vbatch_size: 128

model:
  name: resnet101  # NES's own are efficientnet_b0_dq and efficientnet_b1_dq

augmentation:
  train_interpolation: bicubic
  color_jitter: 0.4

loss:
  smoothing: 0.1  # 0 with a teacher

distill:
  # kd_model_name: tf_efficientnet_b7.ra_in1k  # --KD_train
  teacher_step: 2

solver:
  opt: sgd
  opt_eps: 1e-8  # for the optimizers that have one
  lr: 0.01
  weight_decay: 1e-4
  sched: step
  decay_epochs: 30
  decay_rate: 0.1
  warmup_lr: 1e-4
  warmup_epochs: 3
  epochs: 200
