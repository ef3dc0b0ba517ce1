# Fine-tunes ImageNet weights on a small data set of your own.
#   trainer --folder configs/finetune data_loader.data_path=~/photos
seed: 1

data_loader:
  data_path: data
  batch_size: 32
  vbatch_size: 100

model:
  name: resnet18.a1_in1k
  pretrained: true  # downloads the weights; the head is replaced to fit the data

finetune:
  freeze: []  # ['*', '!fc'] trains the head alone

augmentation:
  scale: [0.6, 1.0]
  color_jitter: 0

solver:
  opt: adamw
  lr: 1e-3
  weight_decay: 0.05
  sched: cosine
  sched_on_updates: true
  epochs: 10
  warmup_epochs: 1
  cooldown_epochs: 0
