# Zen-NAS's ImageNet training with a teacher, whose logits and maps each weigh as much as the labels.
# trainer's loss is half of Zen-NAS's, so the rate is doubled and the weight decay halved (docs/flags.md).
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
  aa: imagenet
  lighting: 0.1
  reprob: 0.5
  mixup: 0.2
  mixup_partner: random

loss:
  smoothing: 0.1

distill:
  kd_model_name: tf_efficientnet_b3.ns_jft_in1k
  teacher_input_image_size: 320
  kd_alpha: 0.5
  kd_temperature: 1
  teacher_feature_weight: 0.5
  target_downsample_ratio: 16
  ts_proj_no_bn: true
  ts_proj_no_relu: true

solver:
  opt: nesterov
  lr_base: 0.2
  lr_base_scale: linear
  weight_decay: 2e-5
  sched: cosine
  sched_on_updates: true
  warmup_prefix: true
  warmup_lr: 0
  min_lr: 0
  warmup_epochs: 5
  epochs: 475
  cooldown_epochs: 0
  recovery_interval: 10
  log_interval: 100
