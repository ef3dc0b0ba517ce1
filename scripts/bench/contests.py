"""The work that is compared. Each contest is one config.yaml, which every contestant reads."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

Config = dict[str, Any]

# Each stage, and the kind of work that it times.
STAGES = {
    "step": "step",
    "predict": "predict",
    "families": "step",
    "loader": "loader",
    "video": "loader",
    "launch": "launch",
    "run": "run",
    "epoch": "run",
    "finetune": "run",
}

PHOTO = {"img_size": 224, "scale": [0.08, 1.0], "ratio": [3 / 4, 4 / 3], "aa": ""}
PHOTO_RAND = PHOTO | {"aa": "rand-m9-mstd0.5-inc1"}
SMALL = {"img_size": 32, "scale": [0.85, 1.0], "ratio": [0.9, 1.11], "aa": ""}
CLIP = PHOTO | {"aa": "rand-m7-n4-mstd0.5-inc1"}
FINETUNE = PHOTO | {"scale": [0.5, 1.0]}

SGD = {"opt": "sgd", "lr": 0.05, "weight_decay": 5e-4, "sched_on_updates": False}
ADAMW = {"opt": "adamw", "lr": 1e-3, "weight_decay": 0.05, "sched_on_updates": True}

# More batches than trainer's loader reads ahead.
SPARE_BATCHES = 16


def warm_up_batches(device: str) -> int:
    """As many as `trainer bench step` takes."""
    return 5 if device == "cuda" else 2


def gpu_workers() -> int:
    """What trainer would take by itself. Both sides get it."""
    return max(min(len(os.sched_getaffinity(0)) - 1, 32), 1)


@dataclass(frozen=True)
class Contest:
    stage: str
    title: str
    augmentation: dict[str, Any]
    batch_size: int
    images: int = 0
    model: str = "resnet18"
    loader: dict[str, Any] = field(default_factory=dict)
    precision: str = ""  # none where no model runs
    device: str = "cpu"

    @property
    def work(self) -> str:
        return STAGES[self.stage]

    @property
    def label(self) -> str:
        return f"{' '.join([self.stage, self.precision]).strip()}: {self.title}"

    @property
    def figure(self) -> str:
        if self.stage == "epoch":  # of the last one, which the time to compile does not touch
            return "images_per_s"
        return {"loader": "images_per_cpu_s", "run": "seconds", "launch": "seconds"}.get(
            self.work, "images_per_s"
        )

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def tunes_timm(self) -> bool:
        return self.stage in ("step", "predict", "families", "epoch", "finetune")

    @property
    def needs_weights(self) -> bool:
        return self.stage in ("predict", "finetune")

    @property
    def files(self) -> int:
        """How many `predict` is given: those before, in and after the timed span."""
        return self.images + (warm_up_batches(self.device) + SPARE_BATCHES) * self.batch_size

    def trial(self) -> "Contest":
        """A short stand-in, on which timm's tunings are tried."""
        steps = self.images // self.batch_size or (60 if self.on_gpu else 4)
        return replace(
            self,
            stage="predict" if self.work == "predict" else "step",
            images=self.batch_size * (steps if self.on_gpu else (steps + 1) // 2),
        )

    def config(self, data: Path, weights: Path, epochs: int, seed: int) -> Config:
        common = {"hflip": 0.5, "color_jitter": 0, "crop_pct": 1.0}
        bicubic = {"train_interpolation": "bicubic", "interpolation": "bicubic"}
        video = {"video": {"num_frames": 16, "sampling_rate": 4}}
        batches = {"batch_size": self.batch_size, "vbatch_size": self.batch_size}
        threads = {"workers": gpu_workers()} if self.on_gpu else {}
        if self.stage == "loader":
            threads = {"workers": 1}  # as the peer has
        start = {"pretrained_path": str(weights / f"{self.model}.pth")}
        amp = self.precision in ("float16", "bfloat16")
        return {
            "seed": seed,
            "device": self.device,
            "amp": amp,
            **({"amp_dtype": self.precision} if amp else {}),
            "data_loader": {"data_path": str(data)} | batches | threads | self.loader,
            "model": {"name": self.model} | (start if self.needs_weights else {}),
            "augmentation": self.augmentation | common | bicubic,
            "loss": {"smoothing": 0.1},
            "solver": {
                **(ADAMW if self.stage == "finetune" else SGD),
                "momentum": 0.9,
                "sched": "cosine",
                "min_lr": 1e-5,
                "epochs": epochs,
                "warmup_epochs": 0,
                "cooldown_epochs": 0,
            },
        } | (video if self.stage == "video" else {})


# Stage, model, augmentation, batch size, and timed batches in float32 and in bfloat16. Those take
# two cores with AVX-512 about 2 to 3 seconds.
BATCHES = [
    ("step", "resnet50", PHOTO, 16, 2, 3),
    ("step", "efficientnet_b0", PHOTO, 16, 4, 4),
    ("step", "resnet18", SMALL, 128, 14, 16),
    ("step", "vit_tiny_patch16_224", PHOTO, 16, 3, 4),
    ("predict", "resnet50", PHOTO, 16, 4, 8),
    ("predict", "efficientnet_b0", PHOTO, 16, 16, 20),
    ("predict", "vit_small_patch16_224", PHOTO, 16, 3, 6),
    ("families", "convnext_tiny", PHOTO, 8, 2, 3),
    ("families", "swin_tiny_patch4_window7_224", PHOTO, 8, 2, 3),
    ("families", "resnext50_32x4d", PHOTO, 8, 2, 3),
    ("families", "mobilenetv3_large_100", PHOTO, 32, 3, 3),
    ("families", "resnet18", PHOTO, 32, 2, 3),
    ("families", "resnet34", PHOTO | {"img_size": 160}, 4, 10, 12),
    ("families", "vit_small_patch16_224", PHOTO, 8, 2, 3),
    ("families", "vit_base_patch16_224", PHOTO, 8, 1, 2),
    ("families", "vit_base_patch14_dinov2", PHOTO, 8, 1, 2),
]


def batch_contests(device: str, precision: str) -> list[Contest]:
    found = []
    for stage, model, augmentation, batch, in_float32, in_bfloat16 in BATCHES:
        steps = in_float32 if precision == "float32" else in_bfloat16
        if device == "cuda":
            batch, steps = max(8 * batch, 128), 60
        title = f"{model}, {augmentation['img_size']} px, batch {batch}"
        found.append(Contest(stage, title, augmentation, batch, batch * steps, model))
    return found


def contests(device: str, precisions: list[str]) -> list[Contest]:
    """`precisions` ends with the fastest."""
    cached = {"cache": "memory"}
    without_model = [
        Contest("loader", "Crop to 224 px and flip", PHOTO, 50, 3000),
        Contest("loader", "With RandAugment", PHOTO_RAND, 50, 2000),
        Contest("loader", "From the cache", PHOTO, 50, 2000, loader=cached),
        Contest("loader", "From the cache, with RandAugment", PHOTO_RAND, 50, 1000, loader=cached),
        Contest("video", "16 frames of 224 px", CLIP, 4, 96, "vit_small_patch16_224"),
    ]
    launch = Contest("launch", "Launch to the first step's end: resnet18, 32 px", SMALL, 32)
    run = Contest("run", "Whole run: resnet18, 32 px", SMALL, 128)
    tagged = "resnet18.a1_in1k"
    finetune = Contest("finetune", f"{tagged}, 224 px, batch 32", FINETUNE, 32, model=tagged)
    batch = 256 if device == "cuda" else 16
    epoch = Contest("epoch", f"resnet50, 224 px, batch {batch}", PHOTO, batch, model="resnet50")
    pairs = [(launch, precisions[0]), (finetune, precisions[-1]), (epoch, precisions[-1])]
    for precision in precisions:
        pairs += [(contest, precision) for contest in (*batch_contests(device, precision), run)]
    with_model = [replace(contest, precision=name, device=device) for contest, name in pairs]
    return sorted(without_model + with_model, key=lambda contest: [*STAGES].index(contest.stage))
