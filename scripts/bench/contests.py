"""The work that is compared. Each contest is one config.yaml, which every contestant reads."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Config = dict[str, Any]

PHOTO = {"img_size": 224, "scale": [0.08, 1.0], "ratio": [3 / 4, 4 / 3], "aa": ""}
PHOTO_RAND = PHOTO | {"aa": "rand-m9-mstd0.5-inc1"}
SMALL = {"img_size": 32, "scale": [0.85, 1.0], "ratio": [0.9, 1.11], "aa": ""}
CLIP = PHOTO | {"aa": "rand-m7-n4-mstd0.5-inc1"}


@dataclass(frozen=True)
class Contest:
    stage: str
    title: str
    augmentation: dict[str, Any]
    batch_size: int
    images: int = 0
    model: str = "resnet18"
    loader: dict[str, Any] = field(default_factory=dict)

    @property
    def figure(self) -> str:
        return {"step": "images_per_s", "run": "seconds", "launch": "seconds"}.get(
            self.stage, "images_per_cpu_s"
        )

    def config(self, data: Path, device: str, epochs: int, seed: int) -> Config:
        common = {"hflip": 0.5, "color_jitter": 0, "crop_pct": 1.0}
        bicubic = {"train_interpolation": "bicubic", "interpolation": "bicubic"}
        video = {"video": {"num_frames": 16, "sampling_rate": 4}}
        batches = {"batch_size": self.batch_size, "vbatch_size": self.batch_size}
        threads = {"workers": 1} if self.stage == "loader" else {}  # as the peer has
        return {
            "seed": seed,
            "device": "cpu" if self.figure == "images_per_cpu_s" else device,
            "amp": device == "cuda" and self.figure != "images_per_cpu_s",
            "data_loader": {"data_path": str(data)} | batches | threads | self.loader,
            "model": {"name": self.model},
            "augmentation": self.augmentation | common | bicubic,
            "loss": {"smoothing": 0.1},
            "solver": {
                "opt": "sgd",
                "lr": 0.05,
                "momentum": 0.9,
                "weight_decay": 5e-4,
                "sched": "cosine",
                "min_lr": 1e-5,
                "epochs": epochs,
                "warmup_epochs": 0,
                "cooldown_epochs": 0,
            },
        } | (video if self.stage == "video" else {})


def contests(device: str) -> list[Contest]:
    def step(model: str, augmentation: dict[str, Any], batch: int, steps: int) -> Contest:
        if device == "cuda":
            batch, steps = 8 * batch, 60
        title = f"{model}, {augmentation['img_size']} px, batch {batch}"
        return Contest("step", title, augmentation, batch, batch * steps, model)

    cached = {"cache": "memory"}
    return [
        step("resnet50", PHOTO, 16, 3),
        step("efficientnet_b0", PHOTO, 16, 5),
        step("resnet18", SMALL, 128, 10),
        step("vit_tiny_patch16_224", PHOTO, 16, 5),
        Contest("loader", "Crop to 224 px and flip", PHOTO, 50, 3000),
        Contest("loader", "With RandAugment", PHOTO_RAND, 50, 2000),
        Contest("loader", "From the cache", PHOTO, 50, 2000, loader=cached),
        Contest("loader", "From the cache, with RandAugment", PHOTO_RAND, 50, 1000, loader=cached),
        Contest("video", "16 frames of 224 px", CLIP, 4, 96, "vit_small_patch16_224"),
        Contest("launch", "Launch to the first step's end: resnet18, 32 px", SMALL, 32),
        Contest("run", "Whole run: resnet18, 32 px", SMALL, 128),
    ]
