"""Lays out what the contestants read: links to the user's images, and weights."""

import itertools
import math
import os
from pathlib import Path

from contestants import Failure, script
from contests import Contest


def link_splits(images: Path, scratch: Path, copies: int) -> Path:
    """Any image folder will do: a missing split is stood in for by the other, or by the folder."""
    splits = [images / name for name in ("train", "val", "valid", "validation")]
    found = [split for split in splits if split.is_dir()] or [images]
    data = scratch / f"data-{copies}"
    if not data.exists():
        (data / "train").mkdir(parents=True)
        for copy in range(copies):
            (data / "train" / str(copy)).symlink_to(found[0].resolve())
        (data / "val").symlink_to(found[-1].resolve())
    return data


def link_files(images: Path, scratch: Path, count: int) -> Path:
    """A folder of exactly so many images, with repeats if there are too few."""
    folder = scratch / f"files-{count}"
    if folder.exists():
        return folder
    found = (
        Path(parent, name)
        for parent, _, names in os.walk(images.resolve(), followlinks=True)
        for name in names
        if name.lower().endswith((".jpg", ".jpeg", ".png", ".bmp", ".webp")) and name[0] != "."
    )
    files = sorted(itertools.islice(found, count))
    if not files:
        raise Failure(f"{images} holds no images")
    folder.mkdir()
    for index, file in zip(range(count), itertools.cycle(files)):
        (folder / f"{index:06}{file.suffix}").symlink_to(file)
    return folder


def link_data(contest: Contest, images: Path, scratch: Path) -> Path:
    if contest.work == "predict":
        return link_files(images, scratch, contest.files)
    if not contest.on_gpu or contest.stage not in ("step", "families", "epoch"):
        return link_splits(images, scratch, 1)
    # A GPU's batch may be larger than a small folder, and its epoch should take some seconds.
    once = link_splits(images, scratch, 1) / "train"
    files = sum(len(names) for _, _, names in os.walk(once, followlinks=True))
    return link_splits(images, scratch, math.ceil(100 * contest.batch_size / max(files, 1)))


def save_weights(contests: list[Contest], scratch: Path) -> None:
    models = sorted({contest.model for contest in contests if contest.needs_weights})
    if models:
        script("weights.py").call(str(scratch), *models)
