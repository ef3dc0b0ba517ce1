"""Runs timm and trainer alternately on the same work and prints the ratios.

Each contest is one config.yaml, which both sides read, and each measurement is a new process.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEER = Path(__file__).with_name("timm_peer.py")
VIDEO_PEER = Path(__file__).with_name("video_peer.py")


@dataclass(frozen=True)
class Contest:
    stage: str
    title: str
    figure: str  # more is better
    images: int
    augmentation: dict[str, Any]
    batch_size: int


PHOTO = {"img_size": 224, "scale": [0.08, 1.0], "ratio": [3 / 4, 4 / 3], "aa": ""}
PHOTO_RAND = PHOTO | {"aa": "rand-m9-mstd0.5-inc1"}
SMALL = {"img_size": 32, "scale": [0.85, 1.0], "ratio": [0.9, 1.11], "aa": ""}
CLIP = PHOTO | {"aa": "rand-m7-n4-mstd0.5-inc1"}
CONTESTS = [
    Contest("video", "loader: 16 frames of 224 px", "images_per_cpu_s", 96, CLIP, 4),
    Contest("loader", "loader: crop to 224, flip", "images_per_cpu_s", 4000, PHOTO, 50),
    Contest("loader", "loader: with RandAugment", "images_per_cpu_s", 3000, PHOTO_RAND, 50),
    Contest("step", "step: resnet18, 32 px", "images_per_s", 3840, SMALL, 128),
    Contest("run", "whole run: resnet18, 32 px", "runs_per_hour", 0, SMALL, 128),
]


def config_of(contest: Contest, data: Path, epochs: int, seed: int) -> dict[str, Any]:
    common = {"hflip": 0.5, "color_jitter": 0, "crop_pct": 1.0}
    bicubic = {"train_interpolation": "bicubic", "interpolation": "bicubic"}
    batch_size = contest.batch_size
    video = {
        "video": {"num_frames": 16, "sampling_rate": 4},
        "model": {"name": "vit_small_patch16_224"},
    }
    return {
        "seed": seed,
        "device": "cpu",
        "data_loader": {
            "data_path": str(data),
            "batch_size": batch_size,
            "vbatch_size": batch_size,
        },
        "model": {"name": "resnet18"},
        "augmentation": contest.augmentation | common | bicubic,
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
    } | (video if contest.stage == "video" else {})


def link_splits(images: Path, scratch: Path) -> Path:
    """Any image folder will do: a missing split is stood in for by the other, or by the folder."""
    splits = [images / name for name in ("train", "val", "valid", "validation")]
    found = [split for split in splits if split.is_dir()] or [images]
    data = scratch / "data"
    data.mkdir()
    (data / "train").symlink_to(found[0].resolve())
    (data / "val").symlink_to(found[-1].resolve())
    return data


def measure(program: list[str], contest: Contest, config: dict[str, Any]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.yaml").write_text(json.dumps(config))
        command = [*program, "--folder", name]
        if contest.stage != "run":
            command[len(program) : len(program)] = [
                "bench",
                contest.stage.replace("video", "loader"),
            ]
            command += ["--images", str(contest.images)]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        if contest.stage != "run":
            return {contest.figure: json.loads(done.stdout)[contest.figure]}
        with (folder / "summary.csv").open() as summary:
            last = list(csv.DictReader(summary))[-1]
        return {contest.figure: 3600 / seconds, "top1": float(last["eval_top1"])}


def spread(values: list[float], digits: int) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__)
    parser.add_argument("images", type=Path, help="holds train/ and val/, or class folders")
    parser.add_argument("--trainer", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", default="loader,step,run", help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=2, help="of the whole run")
    arguments = parser.parse_args()
    stages = set(arguments.only.split(","))
    if not stages <= {contest.stage for contest in CONTESTS}:
        parser.error("--only takes loader, step, run and video")
    if not arguments.images.is_dir():
        parser.error(f"there is no folder {arguments.images}")

    print("| Work | Figure | Peer | trainer | Ratio |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        data = link_splits(arguments.images, Path(scratch))
        for contest in (contest for contest in CONTESTS if contest.stage in stages):
            peer = VIDEO_PEER if contest.stage == "video" else PEER
            programs = {"peer": [sys.executable, str(peer)], "trainer": [arguments.trainer]}
            results: dict[str, list[dict[str, float]]] = {name: [] for name in programs}
            for seed in range(arguments.rounds):
                config = config_of(contest, data, arguments.epochs, seed)
                # Who goes first alternates too, so that drift favours neither.
                for name in sorted(programs, reverse=seed % 2 == 1):
                    results[name].append(measure(programs[name], contest, config))
                    print(f"{contest.title}: {name} {results[name][-1]}", file=sys.stderr)
            for figure in results["peer"][0]:
                theirs, ours = ([run[figure] for run in results[name]] for name in programs)
                ratio = ""
                if figure == contest.figure:
                    ratio = spread([a / b for a, b in zip(ours, theirs, strict=True)], 2)
                cells = [contest.title, figure, spread(theirs, 1), spread(ours, 1), ratio]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
