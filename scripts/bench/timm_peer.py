"""timm's side of the benchmark: trainer's command line, done with timm's factories and defaults.

timm's package does not ship train.py. A whole run here does what that script does by default:
persistent loader processes, uint8 batches normalised by the prefetcher, and an evaluation and a
checkpoint after each epoch.
"""

import argparse
import json
import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
from contests import Config, warm_up_batches
from timm.data import create_dataset, create_loader
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from timm.scheduler import create_scheduler_v2
from timm.utils import CheckpointSaver, accuracy, update_summary

WORKERS = min(4, len(os.sched_getaffinity(0)))  # train.py's 4, unless that oversubscribes


def dataset_of(config: Config, split: str) -> Any:
    return create_dataset("", config["data_loader"]["data_path"], split=split)


def loader_of(config: Config, dataset: Any, training: bool, workers: int) -> Any:
    augmentation = config["augmentation"]
    return create_loader(
        dataset,
        input_size=(3, augmentation["img_size"], augmentation["img_size"]),
        batch_size=config["data_loader"]["batch_size"],
        is_training=training,
        scale=augmentation["scale"],
        ratio=augmentation["ratio"],
        hflip=augmentation["hflip"],
        color_jitter=augmentation["color_jitter"] or None,
        auto_augment=augmentation["aa"] or None,
        interpolation=augmentation["train_interpolation" if training else "interpolation"],
        crop_pct=augmentation["crop_pct"],
        num_workers=workers,
        persistent_workers=workers > 0,
        device=torch.device(config["device"]),
        pin_memory=config["device"] == "cuda",
    )


class Network:
    def __init__(self, config: Config, tuning: argparse.Namespace, **options: Any) -> None:
        self.device, self.amp = config["device"], config["amp"]
        self.amp_dtype = getattr(torch, config["amp_dtype"]) if self.amp else None
        self.format = torch.channels_last if tuning.channels_last else torch.contiguous_format
        if file := config["model"].get("pretrained_path"):
            options |= {
                "pretrained": True,
                "pretrained_cfg_overlay": {"file": file, "custom_load": False},
            }
        if "dinov2" in config["model"]["name"]:  # its own size is 518
            options["img_size"] = config["augmentation"]["img_size"]
        self.model = timm.create_model(config["model"]["name"], **options)
        self.model.to(self.device, memory_format=self.format)
        mode = tuning.compile
        self.forward = torch.compile(self.model, mode=mode) if mode else self.model

    def autocast(self) -> Any:
        return torch.autocast(self.device, self.amp_dtype, enabled=self.amp)

    def laid_out(self, images: torch.Tensor) -> torch.Tensor:
        return images.contiguous(memory_format=self.format)


class Learner(Network):
    def __init__(self, config: Config, classes: int, tuning: argparse.Namespace) -> None:
        super().__init__(config, tuning, num_classes=classes)
        self.optimizer = create_optimizer_v2(
            self.model,
            *(config["solver"][key] for key in ("opt", "lr", "weight_decay", "momentum")),
            **({"fused": True} if tuning.fused else {}),
        )
        self.loss = LabelSmoothingCrossEntropy(config["loss"]["smoothing"])
        self.scaler = torch.amp.GradScaler(self.device, enabled=self.amp_dtype == torch.float16)

    def step(self, images: torch.Tensor, labels: torch.Tensor) -> None:
        with self.autocast():
            loss = self.loss(self.forward(self.laid_out(images)), labels)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()


def synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def report_timing(images: int, work: Callable[[], object]) -> None:
    synchronize()
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    synchronize()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    memory = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if torch.cuda.is_initialized():
        memory = torch.cuda.max_memory_reserved()
    rates = {"images_per_s": images / wall, "images_per_cpu_s": images / cpu}
    print(json.dumps(rates | {"peak_memory_bytes": memory}))


def report_batches(config: Config, images: int, one_batch: Callable[[], object]) -> None:
    def run(batches: int) -> None:
        for _ in range(batches):
            one_batch()

    run(warm_up_batches(config["device"]))
    size = config["data_loader"]["batch_size"]
    report_timing(images // size * size, lambda: run(images // size))


def bench_loader(config: Config, images: int) -> None:
    """timm at its cheapest per CPU second: one thread, and no batches sent between processes."""
    torch.set_num_threads(1)
    dataset = dataset_of(config, "train")
    samples = dataset.reader.samples
    order = torch.randperm(len(samples)).tolist()
    dataset.reader.samples = [samples[order[i % len(order)]] for i in range(images)]
    uint8_batches = loader_of(config, dataset, training=True, workers=0).loader
    report_timing(images, lambda: sum(1 for _ in uint8_batches))


def bench_step(config: Config, images: int, tuning: argparse.Namespace) -> None:
    dataset = dataset_of(config, "train")
    learner = Learner(config, len(dataset.reader.class_to_idx), tuning)
    batch, labels = next(iter(loader_of(config, dataset, training=True, workers=0)))
    batch = learner.laid_out(batch)
    report_batches(config, images, lambda: learner.step(batch, labels))


def bench_predict(config: Config, images: int, tuning: argparse.Namespace) -> None:
    """The bare forward pass, on one batch that is already decoded."""
    network = Network(config, tuning)
    network.model.eval()
    dataset = create_dataset("", config["data_loader"]["data_path"], search_split=False)
    batch, _ = next(iter(loader_of(config, dataset, training=False, workers=0)))
    batch = network.laid_out(batch)
    with torch.inference_mode(), network.autocast():
        report_batches(config, images, lambda: network.forward(batch))


def train(config: Config, folder: Path, tuning: argparse.Namespace) -> None:
    dataset = dataset_of(config, "train")
    workers = config["data_loader"].get("workers", WORKERS)
    train_loader = loader_of(config, dataset, training=True, workers=workers)
    val_loader = loader_of(config, dataset_of(config, "val"), training=False, workers=workers)
    learner = Learner(config, len(dataset.reader.class_to_idx), tuning)
    solver = config["solver"]
    scheduler, epochs = create_scheduler_v2(
        learner.optimizer,
        solver["sched"],
        solver["epochs"],
        min_lr=solver["min_lr"],
        warmup_epochs=solver["warmup_epochs"],
        cooldown_epochs=solver["cooldown_epochs"],
        step_on_epochs=not solver["sched_on_updates"],
        updates_per_epoch=len(train_loader),
    )
    saver = CheckpointSaver(learner.model, learner.optimizer, checkpoint_dir=str(folder))
    for epoch in range(epochs):
        learner.model.train()
        start = time.perf_counter()
        for update, (images, labels) in enumerate(train_loader):
            learner.step(images, labels)
            scheduler.step_update(epoch * len(train_loader) + update + 1)
            if update == 0:
                synchronize()
                print(f"Epoch {epoch} [1/{len(train_loader)}]", file=sys.stderr, flush=True)
        synchronize()
        images_seen = len(train_loader) * config["data_loader"]["batch_size"]
        speed = {"images_per_s": images_seen / (time.perf_counter() - start)}
        learner.model.eval()
        with torch.inference_mode(), learner.autocast():
            hits = sum(
                accuracy(learner.model(learner.laid_out(x)), y)[0].item() * len(y)
                for x, y in val_loader
            )
        top1 = hits / len(val_loader.dataset)
        update_summary(
            epoch, speed, {"top1": top1}, folder / "summary.csv", write_header=epoch == 0
        )
        saver.save_checkpoint(epoch, metric=top1)
        scheduler.step(epoch + 1, top1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="*", help="bench loader|step|predict, or none to train")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--images", type=int)
    for flag in ("--fused", "--channels-last"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--compile", metavar="MODE")
    arguments = parser.parse_args()
    config = json.loads((arguments.folder / "config.yaml").read_text())
    timm.utils.random_seed(config["seed"])
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True  # as train.py
    if arguments.command == ["bench", "loader"]:
        bench_loader(config, arguments.images)
    elif arguments.command == ["bench", "step"]:
        bench_step(config, arguments.images, arguments)
    elif arguments.command == ["bench", "predict"]:
        bench_predict(config, arguments.images, arguments)
    else:
        train(config, arguments.folder, arguments)


if __name__ == "__main__":
    main()
