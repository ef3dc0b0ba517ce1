seed: 5
device: cpu
threads: 1
data_loader:
  data_path: data
  batch_size: 8
model:
  name: zennet
  plainnet_struct: SuperConvK3BNRELU(3,8,2,1)SuperResK3K3(8,8,2,8,1)
  model_ema: true
  model_ema_decay: 0.5
augmentation:
  img_size: 24
  aa: rand-m9-mstd0.5-inc1
  mixup: 0.8
  cutmix: 1
solver:
  opt: adamw
  opt_eps: 1e-3
  lr: 0.01
  sched: cosine
  epochs: 3
  warmup_epochs: 1
  cooldown_epochs: 0
  recovery_steps: 4
