"""Draws class folders of JPEG files that are about as large as ImageNet's, for want of photos."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

SIZE = (500, 375)
CLASSES = 8


def draw(random: np.random.Generator) -> Image.Image:
    """Noise at several scales, which compresses roughly as a photo does."""
    total = np.zeros((SIZE[1], SIZE[0], 3))
    for cell, strength in ((64, 1.0), (8, 0.4), (2, 0.2)):
        noise = random.integers(256, size=(SIZE[1] // cell, SIZE[0] // cell, 3), dtype=np.uint8)
        total += strength * (np.asarray(Image.fromarray(noise).resize(SIZE)) - 127.5)
    return Image.fromarray((total + 127.5).clip(0, 255).astype(np.uint8))


def draw_class(target: Path, per_class: int, label: int) -> None:
    random = np.random.default_rng(label)
    for split, count in (("train", per_class), ("val", max(per_class // 8, 1))):
        folder = target / split / str(label)
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(count):
            draw(random).save(folder / f"{index}.jpg", quality=93)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--per-class", type=int, default=128, help="training photos")
    arguments = parser.parse_args()
    target = arguments.folder
    unfinished = target.with_suffix(".part")
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(draw_class, unfinished, arguments.per_class), range(CLASSES)))
    unfinished.rename(target)


if __name__ == "__main__":
    main()
